// One class's picture or table of an array, with its indices.

import { spanAlong } from "./array_section.js";
import { INFINITY, MINUS_INFINITY, NAN, TOP, colourOf, heatMap, levelsOf, lineChart, shortNumber } from "./charts.js";
import { html, link, onDrag, plural, showTip } from "./dom.js";
import { setLink } from "./job.js";

/** In CSS pixels: the room that a figure needs around its picture, and the least cell of a table. */
export const MARGIN = { width: 42, widthOfLines: 70, height: 46 };
export const TABLE_CELL = { width: 42, letter: 7, height: 20 };

/**
 * `zoom` takes a span of positions for each shown dimension, counted from the start of the whole array.
 * @typedef {(spans: Span[], asTable?: boolean) => void} Zoom
 * @typedef {{kind: string, width: number, height: number, scale: Pictures["scale"], zoom: Zoom}} Canvas
 */

/** @param {Axis} axis @param {number} position */
const indexAt = (axis, position) => axis.first + axis.step * position;

/** @param {Axis} axis @param {Span} span */
const spanText = (axis, { start, end }) => [...new Set([indexAt(axis, start), indexAt(axis, end - 1)])].join(":");

/**
 * The positions in the cells from `first` to `last`.
 * @param {Axis} axis
 * @param {number} cells
 * @param {number} first
 * @param {number} last
 */
function spanOf({ count }, cells, first, last) {
  const edge = (/** @type {number} */ cell) => Math.ceil((cell * count) / cells);
  const inside = (/** @type {number} */ cell) => Math.max(0, Math.min(cells - 1, Math.floor(cell)));
  return { start: edge(inside(first)), end: edge(inside(last) + 1) };
}

/** `(:, :, 12)` for a plane of a larger array, since each rank may have its own bounds. @param {Picture} picture */
function planeOf({ whole, firstShown }) {
  const subscript = (/** @type {Axis} */ axis, /** @type {number} */ dimension) =>
    [firstShown, firstShown + 1].includes(dimension)
      ? ":"
      : indexAt(axis, Math.min(axis.count - 1, spanAlong(dimension).start));
  return whole.length > 2 && html("span", { class: "soft" }, `(${whole.map(subscript).join(", ")})`);
}

/** @param {number} level @param {Pictures["scale"]} scale */
function levelText(level, scale) {
  const [low, high] = scale ?? [0, 0];
  const words = { [NAN]: "NaN", [INFINITY]: "infinity", [MINUS_INFINITY]: "-infinity" };
  return words[level] ?? `about ${shortNumber(low * (1 - level / TOP) + high * (level / TOP), [low, high])}`;
}

/** @param {Picture} picture @param {Canvas} canvas */
export function chartFigure(picture, { kind, width, height, scale, zoom }) {
  const [{ axes, columns, whole, firstShown }, levels] = [picture, levelsOf(picture.levels)];
  const rows = levels.length / columns;
  const [down, across] = axes.length === 2 ? axes : [null, axes[0] ?? { first: 0, step: 1, count: 1 }];
  /** In cells. @param {import("./dom.js").Box} box */
  const spansOf = ({ left, top, right, bottom }) => [
    ...(down ? [spanOf(down, rows, top, bottom)] : []),
    spanOf(across, columns, left, right),
  ];
  const cellAt = (/** @type {number} */ at) => {
    const [left, top] = [at % columns, Math.floor(at / columns)];
    return spansOf({ left, top, right: left, bottom: top });
  };
  const nameOf = (/** @type {Span[]} */ spans) => `(${axes.map((axis, at) => spanText(axis, spans[at])).join(", ")})`;
  const zoomTo = (/** @type {Span[]} */ spans, asTable = false) => {
    const shift = (/** @type {Axis} */ axis, /** @type {number} */ at) => {
      const offset = (axis.first - whole[firstShown + at].first) / axis.step;
      return { start: spans[at].start + offset, end: spans[at].end + offset };
    };
    zoom(axes.map(shift), asTable);
  };
  const isLine = kind === "line";
  if (down && !isLine && Math.max(down.count / across.count, across.count / down.count) <= 4) {
    const side = Math.min(width / across.count, height / down.count);
    [width, height] = [Math.round(side * across.count), Math.round(side * down.count)];
  }
  const surface = isLine
    ? lineChart(levels, levelsOf(picture.extremes), columns, width, height)
    : heatMap(levels, columns, width, height);
  onDrag(surface, ({ left, top, right, bottom }) => {
    const [x, y] = [columns / width, rows / height];
    const box = { left: left * x, right: right * x, top: isLine ? 0 : top * y, bottom: isLine ? rows : bottom * y };
    zoomTo(spansOf(box), left === right && top === bottom);
  });
  surface.addEventListener("pointermove", (event) => {
    const part = (/** @type {number} */ share, /** @type {number} */ count) =>
      Math.max(0, Math.min(count - 1, Math.floor(share * count)));
    const at = (isLine ? 0 : part(event.offsetY / height, rows)) * columns + part(event.offsetX / width, columns);
    const isOne = cellAt(at).every((span) => span.end - span.start === 1);
    const verb = isOne ? "" : levels[at] > TOP ? "has " : "the mean is ";
    showTip(event, `${nameOf(cellAt(at))}: ${verb}${levelText(levels[at], scale)}`);
  });
  surface.addEventListener("pointerleave", () => showTip());
  let [first, count] = [-1, 0];
  for (let at = 0; at < levels.length; at++) if (levels[at] > TOP && count++ === 0) first = at;
  const isExact = levels.length === axes.reduce((product, axis) => product * axis.count, 1);
  const more = count > 1 ? `, and ${plural(count - 1, "more cell")}` : "";
  const odd = first >= 0 && `${levelText(levels[first], scale)} at ${nameOf(cellAt(first))}${more}`;
  const ends = (/** @type {string} */ style, /** @type {(string | number)[]} */ texts) =>
    html("div", { class: style }, ...texts.map((text) => html("span", {}, String(text))));
  const indices = (/** @type {Axis} */ axis) => [axis.first, indexAt(axis, axis.count - 1)];
  return html(
    "figure",
    { class: "chart" },
    html(
      "figcaption",
      {},
      setLink(picture.set),
      planeOf(picture),
      odd && link(odd, "Zoom in on it", () => zoomTo(cellAt(first), isExact), "link nan"),
    ),
    ends("down", isLine ? (scale?.map((it) => shortNumber(it, scale)).reverse() ?? []) : down ? indices(down) : []),
    surface,
    ends("across", indices(across)),
  );
}

/**
 * A one-dimensional array comes in rows of `rowLength`.
 * @param {Picture} picture
 * @param {number} rowLength
 */
export function tableFigure(picture, rowLength) {
  const { set, axes, texts, levels: packed, columns } = picture;
  const [levels, isMatrix] = [levelsOf(packed), axes.length === 2];
  const length = isMatrix ? columns : Math.min(columns, rowLength);
  const count = (/** @type {number} */ length) => [...Array(length).keys()];
  const cell = (/** @type {number} */ at) => {
    const own = html("td", { class: levels[at] > TOP && "nan" }, texts[at]);
    if (levels[at] <= TOP) own.style.setProperty("--level", colourOf(levels[at]));
    return own;
  };
  const heading = (/** @type {number} */ column) =>
    html("th", {}, isMatrix ? String(indexAt(axes[1], column)) : `+${column * (axes[0]?.step ?? 1)}`);
  const row = (/** @type {number} */ number) =>
    html(
      "tr",
      {},
      html("th", {}, axes[0] && String(indexAt(axes[0], isMatrix ? number : number * length))),
      ...count(Math.min(length, texts.length - number * length)).map((column) => cell(number * length + column)),
    );
  const head = html("tr", {}, html("th", {}, setLink(set)), ...count(length).map(heading));
  return html(
    "figure",
    {},
    planeOf(picture),
    html("table", {}, head, ...count(Math.ceil(texts.length / length)).map(row)),
  );
}
