// An array in the ranks of the focus, side by side. hpd reduces it to the room that there is.

import { MARGIN, TABLE_CELL, chartFigure, tableFigure } from "./array_figures.js";
import { ALL, clearSection, fitSection, moveSection, section, setSpan, spanAlong } from "./array_section.js";
import { colourOf, shortNumber } from "./charts.js";
import { read } from "./connection.js";
import { element, field, hint, html, keepKeyboard, link, onSubmit, recall, remember, replace, showTip } from "./dom.js";
import { job, latest, onChange, update } from "./job.js";
import { colourBy } from "./ranks.js";
import { ranksOf, within } from "./sets.js";

/** That are shown at once. */
const MAX_RANKS = { heat: 16, line: 8, table: 4 };
const [MAX_CELLS, MAX_TABLE_SIDE, MAX_LINES] = [2 ** 18, 90, 16];
const [area, expression, kind] = [element("pictures"), field("array-expression"), field("array-kind")];
const rowLength = field("array-row-length");

let [firstRank, typed] = [0, ""];
/** @type {import("./array_section.js").Shape & {tableColumns: number} | null} Only a table has columns. */
let shown = null;

/**
 * The number of columns of figures that makes their pictures largest, with the size of those.
 * @param {number} count
 * @param {number} aspect
 * @param {number} margin
 */
function arrange(count, aspect, margin) {
  const plans = Array.from({ length: count }, (_, index) => {
    const width = Math.floor((area.clientWidth - 20) / (index + 1)) - margin;
    const height = Math.floor((area.clientHeight - 8) / Math.ceil(count / (index + 1))) - MARGIN.height;
    return {
      columns: index + 1,
      width: Math.max(40, width),
      height: Math.max(40, height),
      side: Math.min(width / aspect, height),
    };
  });
  return plans.reduce((best, plan) => (plan.side > best.side ? plan : best));
}

/** @param {string} text */
function showInstead(text) {
  shown = null;
  replace(area, hint(text));
  for (const id of ["array-scale", "array-extras"]) replace(element(id));
}

/** @param {Pictures} result @param {boolean} hasColours */
function showScale({ scale, pictures }, hasColours) {
  const bar = html("span", { class: "ramp" });
  bar.style.background = `linear-gradient(to right, ${[0, 1, 2, 3, 4].map((part) => colourOf(part * 16383))})`;
  const [{ axes, levels, texts }] = pictures;
  const each = axes.reduce((product, axis) => product * axis.count, 1) / (atob(levels).length / 2);
  const means =
    each > 1.05 ? `A cell is the mean of about ${Number(each.toPrecision(2)).toLocaleString("en")} elements. ` : "";
  const advice = texts.length > 0 ? "Arrows or the wheel move." : `${means}Drag to zoom, click for the values.`;
  const ends = scale
    ? [shortNumber(scale[0], scale), hasColours ? bar : "to", shortNumber(scale[1], scale)]
    : ["nothing is finite"];
  replace(
    element("array-scale"),
    ...ends.map((it) => html("span", {}, it)),
    html("span", { class: "text right" }, advice),
  );
}

/**
 * For a dimension that is not shown.
 * @param {Axis} axis
 * @param {number} dimension
 */
function indexChooser({ first, step, count }, dimension) {
  const [min, max] = [first, first + step * (count - 1)].sort((a, b) => a - b);
  const value = first + step * spanAlong(dimension).start;
  const input = html("input", { type: "number", min, max, step: Math.abs(step), value, id: `index-${dimension}` });
  input.addEventListener("change", () => {
    setSpan(dimension, {
      ...ALL,
      start: Math.max(0, Math.min(count - 1, Math.round((Number(input.value) - first) / step))),
    });
    refresh();
  });
  return html("label", {}, `index ${dimension + 1} `, input);
}

/** @param {import("./array_section.js").Shape} shape @param {number} ranks @param {number} most */
function showExtras({ whole, dimensions }, ranks, most) {
  const turn = (/** @type {number} */ way) => {
    if (firstRank + way * most < ranks) firstRank = Math.max(0, firstRank + way * most);
    refresh();
  };
  const pager = [
    link("‹", "Earlier ranks", () => turn(-1), ""),
    `${firstRank + 1}–${Math.min(ranks, firstRank + most)} of ${ranks.toLocaleString("en")}`,
    link("›", "Later ranks", () => turn(1), ""),
    link(
      "Sum in all",
      "Colour all ranks by its sum, which shows any that has a NaN",
      () => colourBy(`sum(${typed})`),
      "",
    ),
  ];
  const isZoomed = dimensions.some((it) => spanAlong(it).start > 0 || spanAlong(it).end < whole[it].count);
  const extras = element("array-extras");
  keepKeyboard(extras, () =>
    replace(
      extras,
      ...whole.map((axis, dimension) => !dimensions.includes(dimension) && indexChooser(axis, dimension)),
      ...(ranks > most ? pager : []),
      isZoomed && link("Whole array", "Zoom out", zoomOut, ""),
    ),
  );
}

function zoomOut() {
  shown?.dimensions.forEach((dimension) => setSpan(dimension, ALL));
  if (kind.value === "table") kind.value = "";
  refresh();
}

/** @type {import("./array_figures.js").Zoom} */
function zoom(spans, asTable) {
  if (asTable) kind.value = "table";
  shown?.dimensions.forEach((dimension, at) =>
    setSpan(dimension, asTable ? { ...ALL, start: spans[at].start } : spans[at]),
  );
  showTip();
  refresh();
}

/**
 * The stopped threads of the focus that have the array.
 * @param {RankSet} scope
 * @param {AbortSignal} signal
 */
async function holders(scope, signal) {
  const at = { set: job.focus.stopped, expression: typed, steps: [] };
  // If this question fails, the pictures say why.
  return scope.label === at.set.label ? scope : ((await read("value", { at }, signal).catch(() => null))?.set ?? scope);
}

/** @typedef {(most: number, size: number[], detail: PlotView["detail"]) => Promise<Pictures>} Ask */

/** @param {Ask} ask @param {number} count */
async function readTables(ask, count) {
  const { width, height, columns: across } = arrange(count, 2.5, MARGIN.widthOfLines);
  const rows = Math.max(1, Math.min(MAX_TABLE_SIDE, Math.floor(height / TABLE_CELL.height) + 1));
  const fitting = (/** @type {number} */ each) => Math.max(1, Math.min(MAX_TABLE_SIDE, Math.floor(width / each)));
  let result = await ask(count, [rows, fitting(TABLE_CELL.width)], "values");
  // Only the texts tell how many columns fit.
  const longest = result.pictures.flatMap((it) => it.texts).reduce((most, text) => Math.max(most, text.length), 0);
  const columns = fitting(Math.max(TABLE_CELL.width, TABLE_CELL.letter * (longest + 2)));
  if (columns < fitting(TABLE_CELL.width)) result = await ask(count, [rows, columns], "values");
  return { result, across, tableColumns: columns, figures: result.pictures.map((it) => tableFigure(it, columns)) };
}

/** @param {Ask} ask @param {number} count @param {string} chosen @param {number[]} counts */
async function readCharts(ask, count, chosen, counts) {
  const isLine = chosen === "line";
  const aspect = !isLine && counts[1] ? Math.min(4, Math.max(0.25, counts[1] / counts[0])) : 2.5;
  const plan = (/** @type {number} */ count) => arrange(count, aspect, isLine ? MARGIN.widthOfLines : MARGIN.width);
  const room = [isLine ? MAX_LINES : plan(count).height, plan(count).width];
  const shrink = Math.min(1, Math.sqrt(MAX_CELLS / (room[0] * room[1] * count)));
  const result = await ask(
    count,
    room.map((it) => Math.max(1, Math.floor(it * shrink))),
    isLine ? "extremes" : "means",
  );
  // Ranks whose pictures are equal share one, which then has more room.
  const canvas = { ...plan(result.pictures.length || 1), kind: chosen, scale: result.scale, zoom };
  return {
    result,
    across: canvas.columns,
    tableColumns: 0,
    figures: result.pictures.map((it) => chartFigure(it, canvas)),
  };
}

const refresh = latest(
  async (signal) => {
    remember("array", [typed, kind.value, rowLength.value]);
    if (job.tab !== "arrays" || !job.frames || area.offsetParent === null) return;
    if (!typed) return showInstead("Name an array, a slice such as p[0:99], or arithmetic such as abs(new - old).");
    if (!job.selected) return showInstead("No rank of the focus is stopped.");
    const [scope, folding] = [await holders(job.selected.scope, signal), Math.floor(Number(rowLength.value)) || null];
    const ranks = ranksOf(scope);
    if (firstRank >= ranks.length) firstRank = 0;
    /** @type {Ask} */
    const ask = (most, [rows, columns], detail) => {
      const set = within(scope, ranks.slice(firstRank, firstRank + most));
      return read(
        "pictures",
        { expression: typed, set, view: { size: [rows, columns], detail, rowLength: folding, window: section } },
        signal,
      );
    };
    // One element costs nothing, and tells the shape.
    const probe = await ask(MAX_RANKS.heat, [1, 1], "values");
    if (probe.pictures.length === 0) return showInstead(probe.failures);
    const shape = fitSection(probe.pictures);
    const chosen = /** @type {keyof MAX_RANKS} */ (kind.value || ["table", "line", "heat"][shape.dimensions.length]);
    const count = Math.min(MAX_RANKS[chosen], ranks.length - firstRank);
    const { result, across, tableColumns, figures } = await (chosen === "table" ? readTables : readCharts)(
      ask,
      count,
      chosen,
      shape.counts,
    );
    if (figures.length === 0) return showInstead(result.failures);
    const counts = shape.counts.map((_, at) => Math.max(...result.pictures.map((it) => it.axes[at]?.count ?? 0)));
    shown = { ...shape, counts, tableColumns };
    const sheet = html("div", { class: "figures" }, ...figures);
    sheet.style.setProperty("--columns", String(across));
    replace(area, result.failures && hint(result.failures), sheet);
    rowLength.hidden = shape.whole.length !== 1 && !folding;
    showScale(result, chosen !== "line");
    showExtras(shape, ranks.length, MAX_RANKS[chosen]);
  },
  showInstead,
  area,
);

/** A step is a row or column of a table, and a quarter of a picture. @param {number[]} steps down and across */
function move(steps, factor = 1) {
  if (!shown || (shown.tableColumns && factor !== 1)) return;
  const { counts, tableColumns } = shown;
  const each = counts.length === 1 ? [steps[0] * (tableColumns || 1) + steps[1]] : steps;
  moveSection(
    shown,
    counts.map((count, at) => each[at] * (tableColumns ? 1 : Math.ceil(count / 4))),
    factor,
    !tableColumns,
  );
  refresh();
}

/** @param {string} text */
export function showArray(text) {
  if (text.trim() !== typed) {
    clearSection();
    [firstRank, rowLength.value] = [0, ""];
  }
  expression.value = typed = text.trim();
  update({ tab: "arrays" });
}

export function startArrays() {
  [typed, kind.value, rowLength.value] = recall("array", ["", "", ""]);
  [expression.value, rowLength.hidden] = [typed, !rowLength.value];
  onSubmit(element("array-form"), () => showArray(expression.value));
  kind.addEventListener("change", refresh);
  rowLength.addEventListener("change", () => (clearSection(), refresh()));
  onChange(["frames", "selected", "tab", "theme"], refresh);
  let resizing = 0;
  new ResizeObserver(() => {
    clearTimeout(resizing);
    resizing = setTimeout(refresh, 150);
  }).observe(element("bottom-pane"));
  area.addEventListener("keydown", (event) => {
    const page = shown?.tableColumns ? shown.counts[0] / (shown.counts.length === 1 ? shown.tableColumns : 1) : 4;
    const pages = { PageUp: [-Math.ceil(page), 0], PageDown: [Math.ceil(page), 0] };
    const steps = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], ...pages }[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
    if (!steps && !factor) return;
    event.preventDefault();
    move(steps ?? [0, 0], factor);
  });
  const onWheel = (/** @type {WheelEvent} */ event) =>
    shown?.tableColumns && move([event.deltaY, event.deltaX].map((it) => Math.round(it / 40)));
  area.addEventListener("wheel", onWheel, { passive: true });
}
