// Every rank as a cell, coloured by its place, its state or a value. A click or a drag changes the focus.

import { read } from "./connection.js";
import {
  beforeFrame,
  element,
  field,
  html,
  keepKeyboard,
  link,
  onDrag,
  recall,
  remember,
  replace,
  showTip,
} from "./dom.js";
import { act, job, latest, onChange, showPlace } from "./job.js";
import { fewPlaceGroups, glyph, stateGroups, valueGroups } from "./palette.js";
import { drawGrid, layOut, rankCount } from "./rank_grid.js";
import { eachRank, membership, ranksOf, wholeRanks } from "./sets.js";

/** @typedef {import("./palette.js").Group} Group */

const NONE = 255;
const [area, choice, expression] = [element("rank-grid"), field("colour-by"), field("colour-expression")];
const [canvas, cursor] = [html("canvas"), html("div", { class: "cursor" })];

let grid = layOut([], 1, 1);
let [isLaidOut, isGrouped] = [false, false];
let [chosen, anchor, complaint] = [0, 0, ""];
let groupOf = new Uint8Array();
/** @type {Group[]} */
let groups = [];
/** @type {Group[]} */
let byValue = [];

/** @param {Group} group */
function legendRow(group) {
  const pick = () => {
    showPlace(group.place ?? null);
    act("focus", { set: group.set });
  };
  const row = link(glyph(group), `Focus on ${group.set.label}`, pick, "item");
  row.append(
    html("span", { class: "text" }, group.place ? group.text.slice(0, -group.place.text.length) : group.text),
    html("span", { class: "where" }, group.place?.text),
    html("span", { class: "set" }, group.set.brief),
  );
  return html("li", {}, row);
}

/** Gives each rank its group, and lists the groups. */
function makeGroups() {
  const own = choice.value === "place" ? fewPlaceGroups() : choice.value === "value" ? byValue : [];
  groups = [...own, ...stateGroups()];
  groupOf = new Uint8Array(rankCount(job.nodes)).fill(NONE);
  // A state is listed only if some rank shows it.
  const listed = groups.filter((group, index) => {
    let isShown = index < own.length;
    eachRank(group.set, (rank) => groupOf[rank] === NONE && ((groupOf[rank] = index), (isShown = true)));
    return isShown;
  });
  const legend = element("legend");
  const before = legend.offsetHeight;
  const remark = choice.value === "value" && complaint && html("li", { class: "hint" }, complaint);
  keepKeyboard(legend, () => replace(legend, remark, ...listed.map(legendRow)));
  isLaidOut &&= legend.offsetHeight === before;
  isGrouped = true;
}

const drawCells = beforeFrame(() => {
  if (!isGrouped) makeGroups();
  if (!isLaidOut) {
    const [width, height] = [area.clientWidth - 20, area.clientHeight - 8].map((it) =>
      Math.floor(it * devicePixelRatio),
    );
    [grid, isLaidOut] = [layOut(job.nodes, Math.max(1, width), height), true];
  }
  drawGrid(canvas, grid, groups, groupOf, membership(job.focus.set));
  placeCursor();
});

function draw() {
  isGrouped = false;
  drawCells();
}

const readValues = latest(
  async (signal) => {
    const isWanted = choice.value === "value" && expression.value.trim();
    const found = isWanted ? await read("colours", { expression: expression.value }, signal) : [];
    [byValue, complaint] = [valueGroups(found), isWanted ? "" : "Type an expression, and press Enter."];
    draw();
  },
  (message) => {
    [byValue, complaint] = [[], message];
    draw();
  },
  element("legend"),
);

function recolour() {
  expression.hidden = choice.value !== "value";
  element("legend").dataset.by = choice.value;
  remember("colouring", [choice.value, expression.value]);
  readValues();
}

/** @param {string} text */
export function colourBy(text) {
  [choice.value, expression.value] = ["value", text];
  recolour();
}

/** @param {import("./dom.js").Box} box */
function ranksIn(box) {
  const [left, top, right, bottom] = [box.left, box.top, box.right, box.bottom].map((it) => it * devicePixelRatio);
  const [{ x, y, cell }, ranks] = [grid, /** @type {number[]} */ ([])];
  for (let rank = 0; rank < x.length; rank++) {
    if (x[rank] >= 0 && x[rank] <= right && x[rank] + cell > left && y[rank] <= bottom && y[rank] + cell > top)
      ranks.push(rank);
  }
  return ranks;
}

/** @param {number} rank */
function describe(rank) {
  const node = job.nodes.find((it) => it.ranges.some(([first, last]) => first <= rank && rank <= last));
  return `[${rank}] on ${node?.name}: ${groups[groupOf[rank]]?.text ?? "unknown"}`;
}

/**
 * With Ctrl they are added or taken out, and with Shift all from the last one are meant.
 * @param {number[]} ranks
 * @param {PointerEvent | KeyboardEvent} event
 */
function pick(ranks, event) {
  if (ranks.length === 0) return;
  chosen = ranks[0];
  if (event.shiftKey && ranks.length === 1) {
    const [first, last] = [anchor, chosen].sort((a, b) => a - b);
    ranks = Array.from({ length: last - first + 1 }, (_, index) => first + index).filter((rank) => grid.x[rank] >= 0);
  } else anchor = chosen;
  if (event.ctrlKey || event.metaKey) {
    const members = new Set(ranksOf(job.focus.set));
    const areAllIn = ranks.every((rank) => members.has(rank));
    ranks.forEach((rank) => (areAllIn ? members.delete(rank) : members.add(rank)));
    ranks = [...members].sort((a, b) => a - b);
  }
  placeCursor();
  act("focus", { set: wholeRanks(ranks) });
}

/** @param {import("./dom.js").Box} box */
function ranksOfNodeAt({ left, top }) {
  const [x, y] = [left * devicePixelRatio, top * devicePixelRatio];
  const block = grid.blocks.find((it) => it.x <= x && x < it.x + it.width && it.y <= y && y < it.y + grid.label);
  const processes = block?.node.ranges.map(([first, last]) => /** @type {Run} */ ([first, last, 1])) ?? [];
  return ranksOf({ parts: [{ processes, threads: null }] });
}

function placeCursor() {
  const [left, top, side] = [grid.x[chosen] ?? 0, grid.y[chosen] ?? 0, grid.cell].map(
    (it) => `${it / devicePixelRatio}px`,
  );
  Object.assign(cursor.style, { left, top, width: side, height: side });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const { x, y } = grid;
  const inColumn = (/** @type {number} */ way) => {
    for (let rank = chosen + way; rank >= 0 && rank < x.length; rank += way) {
      if (x[rank] === x[chosen] && y[rank] !== y[chosen]) return rank;
    }
    return chosen;
  };
  const moves = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, ArrowUp: inColumn(-1), ArrowDown: inColumn(1) };
  const to = { ...moves, Home: 0, End: x.length - 1 }[event.key];
  if (event.key === "Enter" || event.key === " ") pick([chosen], event);
  else if (to === undefined) return;
  else chosen = Math.max(0, Math.min(to, x.length - 1));
  event.preventDefault();
  placeCursor();
  cursor.scrollIntoView({ block: "nearest" });
  showTip(cursor.getBoundingClientRect(), describe(chosen));
}

export function startRanks() {
  const layOutAgain = () => {
    isLaidOut = false;
    draw();
  };
  area.append(html("div", { class: "sheet" }, canvas, cursor));
  [choice.value, expression.value] = recall("colouring", ["place", ""]);
  recolour();
  choice.addEventListener("change", () => (recolour(), draw(), expression.focus()));
  expression.addEventListener("change", recolour);
  new ResizeObserver(layOutAgain).observe(element("ranks-pane"));
  onChange(["nodes"], () => {
    document.documentElement.dataset.ranks = job.nodes.length <= 2 && rankCount(job.nodes) <= 16 ? "few" : "many";
    layOutAgain();
  });
  onChange(["states", "stacks"], draw);
  onChange(["reasons"], () => job.stacks || draw());
  onChange(["focus", "theme"], drawCells);
  onChange(["epoch"], readValues);
  onDrag(canvas, (box, event) => {
    const ranks = ranksIn(box);
    pick(ranks.length > 0 ? ranks : ranksOfNodeAt(box), event);
  });
  canvas.addEventListener("pointermove", (event) => {
    const [rank] = ranksIn({ left: event.offsetX, right: event.offsetX, top: event.offsetY, bottom: event.offsetY });
    showTip(event, rank !== undefined && describe(rank));
  });
  area.addEventListener("keydown", onKey);
  for (const name of ["pointerleave", "blur"]) area.addEventListener(name, () => showTip());
}
