// Lays the ranks out in a block for each node, and draws them. The cost follows the pixels.

import { SHAPES, resolve } from "./palette.js";

/** @typedef {import("./palette.js").Group} Group */
/** @typedef {{node: JobNode, x: number, y: number, width: number}} Block */
/**
 * In the screen's own pixels. `x` is -1 for a number that is no rank.
 * @typedef {{cell: number, label: number, width: number, height: number, x: Int32Array, y: Int32Array,
 *   blocks: Block[]}} Grid
 */

/** In CSS pixels: the largest cell, and the least that has room for a number, a shape, and a node's name. */
const [LARGEST, NUMBERED, SHAPED, NAMED] = [44, 26, 7, 70];
/** A group of so few small cells gets a ring around each. */
const MAX_RINGS = 200;
const MAX_HEIGHT = 16000;

const sizeOf = (/** @type {JobNode} */ node) => node.ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);

/** One more than the highest. @param {JobNode[]} nodes */
export const rankCount = (nodes) => nodes.reduce((last, node) => Math.max(last, node.ranges.at(-1)?.[1] ?? 0), -1) + 1;

/**
 * Takes the largest cells that fit, and if none do is higher than `room`.
 * @param {JobNode[]} nodes
 * @param {number} width
 * @param {number} room
 * @returns {Grid}
 */
export function layOut(nodes, width, room) {
  const [sizes, scale] = [nodes.map(sizeOf), devicePixelRatio];
  const most = sizes.reduce((a, b) => Math.max(a, b), 1);
  const plan = (/** @type {number} */ cell) => {
    const fitting = Math.max(1, Math.floor(width / cell));
    const wanted = nodes.length > 1 ? 2 ** Math.ceil(Math.log2(most) / 2) : 2 ** Math.floor(Math.log2(fitting));
    const columns = Math.min(fitting, nodes.length > 1 || wanted * 1.3 > fitting ? wanted : fitting);
    const label = nodes.length === 1 || columns * cell >= NAMED * scale ? Math.round(16 * scale) : 0;
    const gap = Math.min(Math.ceil(cell * 0.8), Math.round(10 * scale));
    const across = Math.max(1, Math.floor((width + gap) / (columns * cell + gap)));
    let [top, height] = [0, 0];
    const blocks = nodes.map((node, index) => {
      if (index % across === 0) top = height && height + gap;
      height = Math.max(height, top + label + cell * Math.ceil(sizes[index] / columns));
      return {
        node,
        x: (index % across) * (columns * cell + gap),
        y: top,
        width: nodes.length > 1 ? columns * cell : width,
      };
    });
    return { cell, label, columns, height, blocks };
  };
  let best = plan(Math.round(LARGEST * scale));
  while (best.height > room && best.cell > 1) best = plan(Math.min(best.cell - 1, Math.floor(best.cell * 0.94)) || 1);
  const { cell, label, columns, height, blocks } = best;
  const count = rankCount(nodes);
  const [x, y] = [new Int32Array(count).fill(-1), new Int32Array(count)];
  for (const block of blocks) {
    let index = 0;
    for (const [first, last] of block.node.ranges) {
      for (let rank = first; rank <= last; rank++, index++) {
        x[rank] = block.x + cell * (index % columns);
        y[rank] = block.y + label + cell * Math.floor(index / columns);
      }
    }
  }
  return { cell, label, width, height: Math.max(1, Math.min(height, MAX_HEIGHT)), x, y, blocks };
}

/**
 * The pixels of one cell.
 * @param {number} cell
 * @param {Group} group
 * @param {boolean} isInFocus
 */
function sprite(cell, group, isInFocus) {
  const pen = /** @type {OffscreenCanvasRenderingContext2D} */ (
    new OffscreenCanvas(cell, cell).getContext("2d", { willReadFrequently: true })
  );
  const size = cell / devicePixelRatio;
  // Among small cells the odd ones stand out only if the usual ones are pale.
  const opacity = (isInFocus ? 1 : 0.28) * (size < NUMBERED && group.colour === "--usual" ? 0.55 : 1);
  const side = cell - (cell < 4 ? 0 : Math.max(1, Math.round(cell / 9)));
  const shape = (/** @type {number} */ left, /** @type {number} */ top, /** @type {number} */ width) => {
    pen.setTransform(width / 10, 0, 0, width / 10, left, top);
    pen.fill(new Path2D(SHAPES[group.shape]));
  };
  Object.assign(pen, { fillStyle: resolve(group.colour), strokeStyle: resolve(group.colour), globalAlpha: opacity });
  if (size >= NUMBERED) {
    pen.lineWidth = devicePixelRatio;
    pen.roundRect(pen.lineWidth / 2, pen.lineWidth / 2, side - pen.lineWidth, side - pen.lineWidth, side / 8);
    pen.setLineDash(isInFocus ? [] : [3, 2]);
    pen.globalAlpha = 0.2 * opacity;
    pen.fill();
    pen.globalAlpha = isInFocus ? 1 : 0.6;
    pen.stroke();
    shape(side * 0.38, side * 0.62, side * 0.24);
  } else if (size >= SHAPED) shape(0, 0, side);
  else pen.fillRect(0, 0, side, side);
  return new Uint32Array(pen.getImageData(0, 0, cell, cell).data.buffer);
}

/**
 * `groupOf` has each rank's position in `groups`, or 255 for none.
 * @param {HTMLCanvasElement} canvas
 * @param {Grid} grid
 * @param {Group[]} groups
 * @param {Uint8Array} groupOf
 * @param {Uint8Array} focus
 */
export function drawGrid(canvas, grid, groups, groupOf, focus) {
  const [{ cell, width, height, x, y }, scale] = [grid, devicePixelRatio];
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  Object.assign(canvas.style, { width: `${width / scale}px`, height: `${height / scale}px` });
  // The option keeps the canvas in memory, where whole images are put faster.
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { willReadFrequently: true }));
  const image = pen.createImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const sprites = groups.map((group) => [false, true].map((isInFocus) => sprite(cell, group, isInFocus)));
  /** @type {number[][]} */
  const few = groups.map(() => []);
  for (let rank = 0; rank < x.length; rank++) {
    const own = x[rank] < 0 ? null : sprites[groupOf[rank]]?.[focus[rank] ?? 0];
    if (!own) continue;
    if (few[groupOf[rank]].length <= MAX_RINGS) few[groupOf[rank]].push(rank);
    for (let row = 0, from = 0; row < cell; row++) {
      for (let column = 0, to = (y[rank] + row) * width + x[rank]; column < cell; column++) pixels[to++] = own[from++];
    }
  }
  pen.putImageData(image, 0, 0);
  Object.assign(pen, {
    font: `${11 * scale}px ${resolve("--sans")}`,
    fillStyle: resolve("--soft"),
    textAlign: "left",
    textBaseline: "top",
  });
  for (const block of grid.label ? grid.blocks : [])
    pen.fillText(block.node.name, block.x, block.y + scale, block.width);
  if (cell >= NUMBERED * scale) {
    const font = `600 ${Math.min(13 * scale, cell * 0.36)}px ${resolve("--sans")}`;
    Object.assign(pen, { font, textAlign: "center", textBaseline: "middle" });
    const inks = ["--soft", "--ink"].map(resolve);
    x.forEach((left, rank) => {
      pen.fillStyle = inks[focus[rank] ?? 0];
      if (left >= 0) pen.fillText(String(rank), left + cell * 0.445, y[rank] + cell * 0.31, cell * 0.8);
    });
  } else if (cell < SHAPED * scale) {
    few.forEach((ranks, index) => {
      Object.assign(pen, { strokeStyle: resolve(groups[index].colour), lineWidth: 1.5 * scale });
      pen.beginPath();
      for (const rank of ranks.length <= Math.min(MAX_RINGS, x.length / 100) ? ranks : []) {
        const [left, top, radius] = [x[rank] + cell / 2, y[rank] + cell / 2, cell / 2 + 3 * scale];
        pen.moveTo(left + radius, top);
        pen.arc(left, top, radius, 0, 2 * Math.PI);
      }
      pen.stroke();
    });
  }
}
