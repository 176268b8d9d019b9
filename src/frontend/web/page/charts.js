// Draws what hpd has already reduced to the screen's pixels.

import { html, svg } from "./dom.js";
import { ramp, resolve } from "./palette.js";

/** The level of the scale's upper end, and then those of what is not finite. */
export const [TOP, MINUS_INFINITY, INFINITY, NAN] = [65532, 65533, 65534, 65535];
const MAX_RINGS = 100;
/** For those three: cyan, orange and magenta, none of which the scale has. */
const ODD_COLOURS = [
  [0, 230, 255],
  [255, 100, 0],
  [255, 0, 140],
];

const RING_STROKES = [
  { strokeStyle: "#fff", lineWidth: 4 },
  { strokeStyle: `rgb(${ODD_COLOURS[2]})`, lineWidth: 2 },
];
const COLOURS = Array.from({ length: 256 }, (_, level) => ramp(level / 255));

/** @param {string} base64 */
export function levelsOf(base64) {
  const bytes = atob(base64);
  const levels = new Uint16Array(bytes.length / 2);
  for (let at = 0; at < levels.length; at++) levels[at] = bytes.charCodeAt(2 * at) + 256 * bytes.charCodeAt(2 * at + 1);
  return levels;
}

/** @param {number} level */
export const colourOf = (level) => `rgb(${COLOURS[level >> 8]})`;

/**
 * With enough digits to tell the parts of the scale apart.
 * @param {number} value
 * @param {[number, number]} scale
 */
export function shortNumber(value, [low, high]) {
  const shared = low < high ? Math.log10(Math.max(-low, high) / 2 / (high / 2 - low / 2)) : 13;
  const digits = Math.min(17, 4 + Math.max(0, Math.floor(shared)));
  const isPlain = value === 0 || (Math.abs(value) >= 1e-3 && Math.abs(value) < 10 ** Math.max(6, digits));
  return isPlain ? String(Number(value.toPrecision(digits))) : value.toExponential(digits - 1).replace(/\.?0+e/, "e");
}

/** @param {Sparkline} columns */
export function sparkline(columns) {
  const width = Math.min(6, 64 / columns.length);
  const bar = (/** @type {Sparkline[0]} */ column, /** @type {number} */ index) => {
    const settings = { x: index * width, width: width * (width > 3 ? 0.8 : 1) };
    if (column === "nan") return svg("rect", { ...settings, class: "nan", y: 0, height: 14 });
    const rect = (/** @type {number} */ level, /** @type {string} */ style) =>
      svg("rect", { ...settings, class: style, y: 12.5 - level / 8, height: 1.5 + level / 8 });
    return column && svg("g", {}, rect(column[1], "high"), rect(column[0], "low"));
  };
  const settings = {
    class: "sparkline",
    width: columns.length * width,
    height: 14,
    role: "img",
    "aria-label": "The values over the ranks",
  };
  return svg("svg", settings, ...columns.map(bar));
}

/** @param {number} width @param {number} height */
function surface(width, height) {
  const canvas = html("canvas", {
    width: Math.round(width * devicePixelRatio),
    height: Math.round(height * devicePixelRatio),
  });
  Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

/**
 * A cell that is not finite gets a colour outside the scale, and if such cells are few a ring too.
 * @param {Uint16Array} levels
 * @param {number} columns
 * @param {number} width
 * @param {number} height
 */
export function heatMap(levels, columns, width, height) {
  const rows = levels.length / columns;
  const [image, odd] = [new ImageData(columns, rows), /** @type {number[]} */ ([])];
  const { data } = image;
  for (let at = 0; at < levels.length; at++) {
    const colour = levels[at] <= TOP ? COLOURS[levels[at] >> 8] : ODD_COLOURS[levels[at] - MINUS_INFINITY];
    if (levels[at] > TOP && odd.length <= MAX_RINGS) odd.push(at);
    for (let channel = 0; channel < 3; channel++) data[4 * at + channel] = colour[channel];
    data[4 * at + 3] = 255;
  }
  const [cells, pen] = [new OffscreenCanvas(columns, rows), surface(width, height)];
  cells.getContext("2d")?.putImageData(image, 0, 0);
  pen.imageSmoothingEnabled = false;
  pen.drawImage(cells, 0, 0, width, height);
  for (const stroke of odd.length > MAX_RINGS ? [] : RING_STROKES) {
    Object.assign(pen, stroke);
    for (const at of odd) {
      pen.beginPath();
      pen.arc((((at % columns) + 0.5) * width) / columns, ((Math.floor(at / columns) + 0.5) * height) / rows, 7, 0, 7);
      pen.stroke();
    }
  }
  return pen.canvas;
}

/**
 * A line for each row of cells. A band shows from the least to the greatest of the elements in each.
 * @param {Uint16Array} levels
 * @param {Uint16Array} extremes
 * @param {number} columns
 * @param {number} width
 * @param {number} height
 */
export function lineChart(levels, extremes, columns, width, height) {
  const [pen, step, rows] = [surface(width, height), width / columns, levels.length / columns];
  const yOf = (/** @type {number} */ level) =>
    4 + (height - 8) * (level <= TOP ? 1 - level / TOP : Number(level === MINUS_INFINITY));
  pen.fillStyle = resolve("--rule");
  for (const part of [0, 0.25, 0.5, 0.75, 1]) pen.fillRect(0, Math.round(yOf(part * TOP)), width, 1);
  const [accent, nan] = ["--accent", "--nan"].map(resolve);
  for (let row = 0; row < rows; row++) {
    const [line, colour] = [new Path2D(), rows > 1 ? colourOf((0.85 * TOP * row) / (rows - 1)) : accent];
    for (let column = 0, isBroken = true; column < columns; column++) {
      const [at, x] = [row * columns + column, (column + 0.5) * step];
      const [low, high] = [yOf(extremes[2 * at]), yOf(extremes[2 * at + 1])];
      Object.assign(pen, { fillStyle: colour, globalAlpha: rows > 1 ? 0.15 : 0.4 });
      if (low > high) pen.fillRect(x - step / 2, high, step, low - high);
      Object.assign(pen, { fillStyle: levels[at] > TOP ? nan : colour, globalAlpha: 1 });
      if (levels[at] > TOP) pen.fillRect(x - 1, 0, 2, height);
      else line[isBroken ? "moveTo" : "lineTo"](x, yOf(levels[at]));
      if (levels[at] <= TOP && step >= 6) pen.fillRect(x - 2, yOf(levels[at]) - 2, 4, 4);
      isBroken = levels[at] > TOP;
    }
    Object.assign(pen, { strokeStyle: colour, lineWidth: 1.5, lineJoin: "round" });
    pen.stroke(line);
  }
  return pen.canvas;
}
