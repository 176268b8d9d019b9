// The merged tree of stacks. A click picks that set and frame.

import { element, hint, html, plural, replaceRows, walkWithArrows } from "./dom.js";
import { act, job, onChange, showPlace } from "./job.js";
import { glyph, placeGroups } from "./palette.js";
import { hasAnyOf, membership } from "./sets.js";

const MAX_INDENT = 12;

/** @param {Frame} frame */
const keyOf = (frame) => `${frame.set.label} ${frame.place?.text}`;

function draw() {
  if (!job.stacks) return;
  const { tree, leftOut, partial, failures } = job.stacks;
  const [focus, current] = [membership(job.focus.set), job.selected?.frame];
  const [selected, looks] = [
    current && membership(current.set),
    new Map(
      placeGroups()
        .reverse()
        .map((it) => [it.text, it]),
    ),
  ];
  const fits = (/** @type {Frame} */ it) =>
    current?.function === it.function &&
    current.place?.text === it.place?.text &&
    selected &&
    hasAnyOf(it.set, selected);
  // In a recursion several rows fit, and the frame's number tells which it is.
  const leaves = tree.filter(
    (it, at) => !(tree[at + 1]?.depth > it.depth) && selected && hasAnyOf(it.frame.set, selected),
  );
  const depths = new Set(leaves.map((it) => it.depth - (job.selected?.number ?? 0)));
  const fitting = tree.filter((it) => fits(it.frame));
  const exact = fitting.filter((it) => depths.has(it.depth));
  const marked = new Set((exact.length > 0 ? exact : fitting).map((it) => it.frame));
  /** @type {{label: string, indent: number}[]} */
  const callers = [];
  const row = (/** @type {Stacks["tree"][0]} */ { depth, frame }) => {
    // Only a parting of the ranks indents, so that a deep stack stays readable.
    const caller = callers[depth - 1];
    const isParting = caller?.label !== frame.set.label;
    const indent = caller ? Math.min(MAX_INDENT, caller.indent + Number(isParting)) : 0;
    callers[depth] = { label: frame.set.label, indent };
    const look = looks.get(`${frame.function} ${frame.place?.text ?? ""}`.trim());
    const settings = {
      class: `item ${isParting ? "parting" : ""} ${hasAnyOf(frame.set, focus) ? "" : "outside"}`,
      role: "treeitem",
      tabindex: -1,
      title: `${frame.set.label} ${frame.function} ${frame.place?.text ?? frame.module ?? ""}`,
      "data-key": `${depth} ${keyOf(frame)}`,
      "aria-level": depth + 1,
      "aria-selected": String(marked.has(frame)),
      onclick: () => {
        showPlace(frame.place);
        act("pickFrame", { set: frame.set, depth });
      },
    };
    const item = html(
      "div",
      settings,
      isParting && html("span", { class: "set" }, frame.set.brief),
      html("span", { class: frame.place ? "text" : "text soft" }, frame.function),
      html("span", { class: "where" }, frame.place?.text ?? frame.module),
      look ? glyph(look) : html("span", { class: "glyph" }),
    );
    item.style.setProperty("--indent", String(indent));
    return item;
  };
  const isRunning = job.states.some((it) => it.name === "running");
  const nothing = isRunning ? "The ranks are running. Halt them to see their stacks." : "No rank is stopped.";
  replaceRows(element("stacks"), [
    ...tree.map(row),
    tree.length === 0 && !failures && hint(nothing),
    leftOut > 0 && hint(`${plural(leftOut, "more frame")} left out.`),
    partial.size > 0 && hint(`The outermost frames of ${partial.label} are unknown, or too many.`),
    failures && hint(failures),
  ]);
}

export function startStacks() {
  walkWithArrows(element("stacks"));
  onChange(["stacks", "focus", "selected"], draw);
}
