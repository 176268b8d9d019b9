// An array in the ranks of the focus, side by side. hpd reduces it to the room that there is.

import { MARGIN, TABLE_CELL, chartFigure, tableFigure } from "./array_figures.js";
import { colourOf, shortNumber } from "./charts.js";
import { read } from "./connection.js";
import { element, field, hint, html, link, onSubmit, recall, remember, replace, showTip } from "./dom.js";
import { job, latest, onChange, update } from "./job.js";
import { ranksOf, within } from "./sets.js";

/** Of the ranks that are shown at once, and of the lines in one chart. */
const [MAX_RANKS, MAX_TABLES, MAX_LINES] = [16, 4, 16];
const [MAX_CELLS, MAX_VALUES] = [2 ** 21, 2 ** 13];
const ALL = { start: 0, end: Number.MAX_SAFE_INTEGER };
const [area, expression, kind] = [element("pictures"), field("array-expression"), field("array-kind")];
const rowLength = field("array-row-length");

/** @type {Span[]} The positions along each dimension. */
let section = [];
let [firstRank, typed] = [0, ""];
/** @type {{whole: Axis[], dimensions: number[], counts: number[], isTable: boolean, rowLength: number} | null} */
let shown = null;

/** The number of columns of figures that makes their pictures largest, with the size of those. @param {number} count @param {number} aspect @param {number} margin */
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
  const ends = scale ? [shortNumber(scale[0]), hasColours ? bar : "to", shortNumber(scale[1])] : ["nothing is finite"];
  replace(
    element("array-scale"),
    ...ends.map((it) => html("span", {}, it)),
    html("span", { class: "text right" }, advice),
  );
}

/** Choosers for the dimensions that are not shown, and for the ranks. @param {Picture} picture @param {number[]} ranks @param {number} most */
function showExtras({ whole, firstShown }, ranks, most) {
  const chooser = (/** @type {Axis} */ { first, step, count }, /** @type {number} */ dimension) => {
    if (dimension === firstShown || dimension === firstShown + 1) return null;
    const [min, max] = [first, first + step * (count - 1)].sort((a, b) => a - b);
    const value = first + step * Math.min(count - 1, section[dimension]?.start ?? 0);
    const input = html("input", { type: "number", min, max, step: Math.abs(step), value, id: `index-${dimension}` });
    input.addEventListener("change", () => {
      setSpan(dimension, { ...ALL, start: Math.max(0, Math.round((Number(input.value) - first) / step)) });
      refresh();
    });
    return html("label", {}, `index ${dimension + 1} `, input);
  };
  const turn = (/** @type {number} */ way) => {
    firstRank = Math.max(0, firstRank + way * most);
    refresh();
  };
  const [active, last] = [document.activeElement?.id, Math.min(ranks.length, firstRank + most)];
  const pager = [
    link("‹", "Earlier ranks", () => turn(-1), ""),
    `${firstRank + 1}–${last} of ${ranks.length} ranks`,
    link("›", "Later ranks", () => turn(1), ""),
  ];
  const isZoomed = shown?.dimensions.some(
    (it) => section[it] && (section[it].start > 0 || section[it].end < whole[it].count),
  );
  replace(
    element("array-extras"),
    ...whole.map(chooser),
    ...(ranks.length > most ? pager : []),
    isZoomed && link("Whole array", "Zoom out", zoomOut, ""),
  );
  if (active?.startsWith("index-")) element(active)?.focus();
}

/** @param {number} dimension @param {Span} span */
function setSpan(dimension, span) {
  section = Array.from({ length: Math.max(section.length, dimension + 1) }, (_, at) =>
    at === dimension ? span : (section[at] ?? ALL),
  );
}

function zoomOut() {
  shown?.dimensions.forEach((dimension) => setSpan(dimension, ALL));
  if (kind.value === "table") kind.value = "";
  refresh();
}

/** @type {import("./array_figures.js").Canvas["zoom"]} */
function zoom(spans, asTable) {
  if (asTable) kind.value = "table";
  shown?.dimensions.forEach((dimension, at) =>
    setSpan(dimension, asTable ? { ...ALL, start: spans[at].start } : spans[at]),
  );
  showTip();
  refresh();
}

const refresh = latest(
  async (signal) => {
    remember("array", [typed, kind.value, rowLength.value]);
    if (job.tab !== "arrays" || !job.frames || area.offsetParent === null) return;
    if (!typed)
      return showInstead("Name an array, or a slice such as p[0:99] or a(:, 3). Arithmetic works too: abs(new - old).");
    if (!job.selected) return showInstead("No rank of the focus is stopped.");
    const [at, folding] = [
      { set: job.focus.stopped, expression: typed, steps: [] },
      Math.floor(Number(rowLength.value)) || null,
    ];
    // Ranks in other functions may lack the array. If the question fails, the pictures say why.
    const holders =
      job.selected.scope.label !== at.set.label && (await read("value", { at }, signal).catch(() => null));
    const scope = holders ? holders.set : job.selected.scope;
    const ranks = ranksOf(scope);
    const ask = (/** @type {number} */ most, /** @type {Pick<PlotView, "size" | "detail">} */ view) => {
      firstRank = Math.min(firstRank, most * Math.floor((ranks.length - 1) / most));
      const set = within(scope, ranks.slice(firstRank, firstRank + most));
      return read(
        "pictures",
        { expression: typed, set, view: { ...view, rowLength: folding, window: section } },
        signal,
      );
    };
    // One element costs nothing, and tells the shape.
    const probe = await ask(kind.value === "table" ? MAX_TABLES : MAX_RANKS, { size: [1, 1], detail: "values" });
    if (probe.pictures.length === 0) return showInstead(probe.failures);
    const { whole, firstShown, axes } = probe.pictures[0];
    const dimensions = axes.map((_, at) => firstShown + at);
    const counts = dimensions.map((it) =>
      Math.max(1, Math.min(whole[it].count, section[it]?.end ?? Infinity) - (section[it]?.start ?? 0)),
    );
    const chosen = kind.value || ["table", "line", "heat"][axes.length];
    const [isTable, most] = [chosen === "table", chosen === "table" ? MAX_TABLES : MAX_RANKS];
    const count = Math.min(most, ranks.length - firstRank);
    const aspect = chosen === "heat" && counts[1] ? Math.min(4, Math.max(0.25, counts[1] / counts[0])) : 2.5;
    const margin = chosen === "heat" ? MARGIN.width : MARGIN.widthOfLines;
    const plan = arrange(count, aspect, margin);
    const room = isTable
      ? [(plan.height + 20) / TABLE_CELL.height, plan.width / TABLE_CELL.width]
      : [chosen === "line" ? MAX_LINES : plan.height, plan.width];
    const shrink = Math.min(1, Math.sqrt((isTable ? MAX_VALUES : MAX_CELLS) / (room[0] * room[1] * count)));
    let [rows, columns] = room.map((it) => Math.max(1, Math.floor(it * shrink)));
    const detail = isTable ? "values" : chosen === "line" ? "extremes" : "means";
    let result = await ask(most, { size: [rows, columns], detail });
    // Only the texts tell how many columns of a table fit.
    const longest = result.pictures.flatMap((it) => it.texts).reduce((most, text) => Math.max(most, text.length), 0);
    const fitting = Math.max(1, Math.floor(plan.width / (TABLE_CELL.letter * (longest + 2))));
    if (isTable && fitting < columns) result = await ask(most, { size: [rows, (columns = fitting)], detail });
    if (result.pictures.length === 0) return showInstead(result.failures);
    shown = {
      whole,
      dimensions,
      counts: isTable ? result.pictures[0].axes.map((it) => it.count) : counts,
      isTable,
      rowLength: columns,
    };
    const canvas = {
      ...arrange(result.pictures.length, aspect, margin),
      kind: chosen,
      scale: result.scale,
      zoom,
    };
    const figures = result.pictures.map((it) => (isTable ? tableFigure(it, columns) : chartFigure(it, canvas)));
    const sheet = html("div", { class: "figures" }, ...figures);
    sheet.style.setProperty("--columns", String(isTable ? plan.columns : canvas.columns));
    replace(area, result.failures && hint(result.failures), sheet);
    rowLength.hidden = whole.length !== 1 && !folding;
    showScale(result, chosen !== "line");
    showExtras(result.pictures[0], ranks, most);
  },
  showInstead,
  area,
);

/** Moves by so many steps down and across, and narrows by `factor`. @param {number[]} steps @param {number} factor */
function move(steps, factor = 1) {
  if (!shown || (shown.isTable && factor !== 1)) return;
  const { whole, dimensions, counts, isTable, rowLength } = shown;
  dimensions.forEach((dimension, at) => {
    const isOnly = dimensions.length === 1;
    const stride = isTable ? 1 : Math.ceil(counts[at] / 4);
    const by = stride * (isOnly ? steps[0] * (isTable ? rowLength : 1) + steps[1] : steps[at]);
    const length = Math.min(whole[dimension].count, Math.max(1, Math.round(counts[at] / factor)));
    const wanted = (section[dimension]?.start ?? 0) + by + Math.floor((counts[at] - length) / 2);
    const start = Math.max(0, Math.min(wanted, whole[dimension].count - length));
    setSpan(dimension, isTable ? { ...ALL, start } : { start, end: start + length });
  });
  refresh();
}

/** @param {string} text */
export function showArray(text) {
  if (text.trim() !== typed) [section, firstRank, rowLength.value] = [[], 0, ""];
  expression.value = typed = text.trim();
  update({ tab: "arrays" });
}

export function startArrays() {
  [typed, kind.value, rowLength.value] = recall("array", ["", "", ""]);
  [expression.value, rowLength.hidden] = [typed, !rowLength.value];
  onSubmit(element("array-form"), () => showArray(expression.value));
  kind.addEventListener("change", refresh);
  rowLength.addEventListener("change", () => ((section = []), refresh()));
  onChange(["frames", "selected", "tab", "theme"], refresh);
  let resizing = 0;
  new ResizeObserver(() => {
    clearTimeout(resizing);
    resizing = setTimeout(refresh, 150);
  }).observe(element("bottom-pane"));
  area.addEventListener("keydown", (event) => {
    const page = shown?.isTable ? shown.counts[0] / (shown.counts.length === 1 ? shown.rowLength : 1) : 4;
    const pages = { PageUp: [-Math.ceil(page), 0], PageDown: [Math.ceil(page), 0] };
    const steps = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], ...pages }[event.key];
    const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
    if (!steps && !factor) return;
    event.preventDefault();
    move(steps ?? [0, 0], factor);
  });
  const onWheel = (/** @type {WheelEvent} */ event) =>
    shown?.isTable && move([event.deltaY, event.deltaX].map((it) => Math.round(it / 40)));
  area.addEventListener("wheel", onWheel, { passive: true });
}
