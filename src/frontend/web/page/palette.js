// The colour and the shape of each group of ranks. No group has only a colour to tell it by.

import { plural, svg } from "./dom.js";
import { job } from "./job.js";

/** In a box of 10 by 10. */
export const SHAPES = {
  square: "M0 0h10v10H0z",
  circle: "M0 5a5 5 0 1 0 10 0A5 5 0 1 0 0 5",
  diamond: "M5-.4 10.4 5 5 10.4-.4 5z",
  up: "M5 0l5 10H0z",
  down: "M0 0h10L5 10z",
  plus: "M3 0h4v3h3v4H7v3H3V7H0V3h3z",
  hourglass: "M0 0h10L6 5l4 5H0l4-5z",
  play: "M1 0l9 5-9 5z",
  pause: "M0 0h4v10H0zM6 0h4v10H6z",
  cross: "M2 0l3 3 3-3 2 2-3 3 3 3-2 2-3-3-3 3-2-2 3-3-3-3z",
  frame: "M0 0h10v10H0zM1.6 1.6v6.8h6.8V1.6z",
  dash: "M0 3.5h10v3H0z",
};

/** @typedef {{colour: string, shape: keyof SHAPES}} Look `colour` is one of CSS, or the name of a variable. */
/** @typedef {Look & {set: RankSet, text: string, place?: Place | null}} Group */

/** @type {Record<StateName, Look>} */
const STATE_LOOKS = {
  "not started": { colour: "--idle", shape: "frame" },
  running: { colour: "--running", shape: "play" },
  stopped: { colour: "--usual", shape: "square" },
  held: { colour: "--odd1", shape: "pause" },
  core: { colour: "--usual", shape: "square" },
  failed: { colour: "--alarm", shape: "cross" },
  ended: { colour: "--idle", shape: "dash" },
  unreachable: { colour: "--odd3", shape: "hourglass" },
};

/** @type {(keyof SHAPES)[]} */
const ODD_SHAPES = ["circle", "diamond", "up", "plus", "down", "hourglass", "pause"];

/**
 * The last of a list that starts with the rarest looks calm.
 * @param {number} index
 * @param {number} count
 * @returns {Look}
 */
const oddLook = (index, count) =>
  index === count - 1 ? STATE_LOOKS.stopped : { colour: `--odd${index + 1}`, shape: ODD_SHAPES[index] };

/** From dark blue through green to yellow, with a lightness that only rises. */
const RAMP = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [253, 231, 37],
];

/** Red, green and blue. @param {number} level from 0 to 1 */
export function ramp(level) {
  const stop = Math.min(RAMP.length - 2, Math.floor(level * (RAMP.length - 1)));
  const part = level * (RAMP.length - 1) - stop;
  return RAMP[stop].map((low, channel) => Math.round(low + part * (RAMP[stop + 1][channel] - low)));
}

/** @param {string} colour */
export const resolve = (colour) =>
  colour.startsWith("--") ? getComputedStyle(document.documentElement).getPropertyValue(colour) : colour;

/** @param {Look} look */
export function glyph({ colour, shape }) {
  const icon = svg(
    "svg",
    { class: "glyph", viewBox: "0 0 10 10", "aria-hidden": "true" },
    svg("path", { d: SHAPES[shape] }),
  );
  icon.style.fill = colour.startsWith("--") ? `var(${colour})` : colour;
  return icon;
}

/** @returns {Group[]} */
export const stateGroups = () => job.states.map(({ name, set }) => ({ ...STATE_LOOKS[name], set, text: name }));

/**
 * Where the ranks stand, the rarest first. Until the stacks are read, it is where they were told to have stopped.
 * @returns {Group[]}
 */
export function placeGroups() {
  const told = job.reasons.filter((it) => it.place).sort((a, b) => a.set.size - b.set.size);
  const places =
    job.stacks?.places ?? told.map((it) => ({ frame: { ...it, function: "" }, hasFailed: it.weight === "failed" }));
  const count = Math.min(places.length, ODD_SHAPES.length + 1);
  return places.map(({ frame: { set, place, function: name }, hasFailed }, index) => ({
    ...(hasFailed ? STATE_LOOKS.failed : oddLook(Math.min(index, count - 1), count)),
    set,
    place,
    text: `${name} ${place?.text ?? ""}`.trim(),
  }));
}

/** As `placeGroups`, with those that look alike as one. @returns {Group[]} */
export function fewPlaceGroups() {
  const groups = placeGroups();
  if (groups.length <= ODD_SHAPES.length + 1) return groups;
  const rest = [...groups.splice(ODD_SHAPES.length).map((it) => it.set), ...(job.stacks ? [job.stacks.elsewhere] : [])];
  const size = rest.reduce((sum, set) => sum + set.size, 0);
  const set = { parts: rest.flatMap((it) => it.parts), size, label: plural(size, "rank"), brief: plural(size, "rank") };
  return [...groups, { ...STATE_LOOKS.stopped, set, text: "other places" }];
}

/** @param {ValueGroup[]} groups @returns {Group[]} */
export function valueGroups(groups) {
  const isScale = groups.some((it) => it.level !== null);
  /** @type {(keyof SHAPES)[]} */
  const rising = ["dash", "down", "hourglass", "diamond", "circle", "plus", "up", "square"];
  return groups.map(({ set, text, level, isNan }, index) => {
    if (isNan) return { colour: "--nan", shape: "cross", set, text };
    if (level !== null)
      return { colour: `rgb(${ramp(0.25 + 0.72 * level)})`, shape: rising[Math.round(7 * level)], set, text };
    return { ...(isScale ? STATE_LOOKS["not started"] : oddLook(index, groups.length)), set, text };
  });
}
