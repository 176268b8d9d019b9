// Draws the profile page's timeline and heat map, from the JSON in the element `data`.
/** @typedef {{seconds: number, step: number, blocks: number[][], lanes: [number, number, string][]}} Data */
/** @typedef {{x: number, y: number, width: number, height: number}} View A part of a picture, in its cells. */

const /** @type {Data} */ { seconds, step, blocks, lanes } = JSON.parse(element("data").innerHTML);
const LEFT = 48;
const TOP = 22;

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {HTMLCanvasElement} canvas */
function penOf(canvas) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}

/** @param {number} bytes */
function size(bytes) {
  const power = Math.min(5, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${+(bytes / 1000 ** power).toPrecision(4)} ${["B", "kB", "MB", "GB", "TB", "PB"][power]}`;
}

/**
 * @param {number} columns
 * @param {number} rows
 * @param {(column: number, row: number) => number[]} colourAt Red, green, blue and opacity.
 */
function paint(columns, rows, colourAt) {
  const image = new ImageData(columns, rows);
  for (let cell = 0; cell < columns * rows; cell++) image.data.set(colourAt(cell % columns, Math.floor(cell / columns)), cell * 4);
  return image;
}

/**
 * Averages the cells that share a pixel. A canvas's own smoothing would let one rank's colour bleed into the next.
 * @param {ImageData} picture
 * @param {View} view
 * @param {number} width
 * @param {number} height
 */
function shrink(picture, view, width, height) {
  const [columns, rows] = [Math.max(1, Math.min(view.width, width)), Math.max(1, Math.min(view.height, height))];
  const left = (/** @type {number} */ column) => view.x + Math.floor((column * view.width) / columns);
  const top = (/** @type {number} */ row) => view.y + Math.floor((row * view.height) / rows);
  const image = paint(columns, rows, (column, row) => {
    const sums = [0, 0, 0];
    let [opacity, cells] = [0, 0];
    for (let y = top(row); y < top(row + 1); y++) {
      for (let x = left(column); x < left(column + 1); x++, cells++) {
        const at = 4 * (y * picture.width + x);
        for (let part = 0; part < 3; part++) sums[part] += picture.data[at + part] * picture.data[at + 3];
        opacity += picture.data[at + 3];
      }
    }
    return sums.map((sum) => sum / opacity).concat(opacity / cells);
  });
  const canvas = Object.assign(document.createElement("canvas"), { width: columns, height: rows });
  penOf(canvas).putImageData(image, 0, 0);
  return canvas;
}

/**
 * Shows a picture with axes, zooming, and a line under it about the cell at the pointer.
 * @param {string} id
 * @param {ImageData} picture
 * @param {(width: number) => number} heightFor
 * @param {{column: (column: number) => string, row: (row: number) => string, cell: (column: number, row: number) => string}} words
 */
function show(id, picture, heightFor, words) {
  const canvas = /** @type {HTMLCanvasElement} */ (element(id));
  const pen = penOf(canvas);
  const /** @type {View} */ whole = { x: 0, y: 0, width: picture.width, height: picture.height };
  let [view, width, height] = [whole, 1, 1];
  let /** @type {PointerEvent | null} */ grip = null;
  let /** @type {HTMLCanvasElement} */ fitted;

  function draw() {
    width = canvas.clientWidth - LEFT;
    height = heightFor(width);
    [canvas.width, canvas.height] = [(width + LEFT) * devicePixelRatio, (height + TOP) * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    if (!grip) fitted = shrink(picture, view, width, height);
    pen.imageSmoothingEnabled = false;
    pen.drawImage(fitted, LEFT, TOP, width, height);

    [pen.fillStyle, pen.font, pen.textBaseline] = [getComputedStyle(canvas).color, "12px system-ui", "middle"];
    for (let column = 0; column < view.width; column += Math.ceil((view.width * 90) / width)) {
      const x = LEFT + (column * width) / view.width;
      if (x < width) pen.fillText(words.column(view.x + column), x, TOP / 2);
    }
    pen.textAlign = "right";
    for (let row = 0; row < view.height; row += Math.ceil((view.height * 20) / height)) {
      pen.fillText(words.row(view.y + row), LEFT - 6, TOP + Math.max(6, ((row + 0.5) * height) / view.height));
    }
  }

  /** @param {PointerEvent} event */
  function cellAt(event) {
    const within = (/** @type {number} */ share, /** @type {number} */ count) => Math.max(0, Math.min(count - 1, Math.floor(share * count)));
    return [view.x + within((event.offsetX - LEFT) / width, view.width), view.y + within((event.offsetY - TOP) / height, view.height)];
  }

  canvas.onpointerdown = (event) => {
    grip = event;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    const [column, row] = cellAt(event);
    /** @type {Element} */ (canvas.nextElementSibling).textContent = words.cell(column, row);
    if (!grip) return;
    draw();
    pen.strokeStyle = pen.fillStyle;
    pen.strokeRect(grip.offsetX, grip.offsetY, event.offsetX - grip.offsetX, event.offsetY - grip.offsetY);
  };
  canvas.onpointerup = (event) => {
    if (grip && Math.abs(event.offsetX - grip.offsetX) > 4) {
      const [[x1, y1], [x2, y2]] = [cellAt(grip), cellAt(event)];
      // A level drag keeps all the rows.
      const rows = Math.abs(event.offsetY - grip.offsetY) > 8 ? { y: Math.min(y1, y2), height: Math.abs(y2 - y1) + 1 } : view;
      view = { x: Math.min(x1, x2), width: Math.abs(x2 - x1) + 1, y: rows.y, height: rows.height };
    }
    grip = null;
    draw();
  };
  canvas.ondblclick = () => {
    view = whole;
    draw();
  };
  addEventListener("resize", draw);
  draw();
}

function showTimeline() {
  const slices = lanes.reduce((most, lane) => Math.max(most, lane[2].length / 2), 1);
  // A canvas can be only so high.
  const every = Math.ceil(lanes.length / 8192);
  const colours = [[86, 166, 108], [222, 92, 70], [66, 120, 214]];
  const time = (/** @type {number} */ slice) => `${+((slice * seconds) / slices).toPrecision(4)} s`;
  /** The shares of computing, MPI and I/O, or none outside the rank's life. */
  const sharesAt = (/** @type {number} */ slice, /** @type {number} */ row) => {
    const [start, end, digits] = lanes[row * every];
    const [mpi, io] = [+digits[2 * slice] / 9, +digits[2 * slice + 1] / 9];
    const alive = Math.min(end, slice + 1) - Math.max(start, slice);
    return alive > 0 ? [Math.max(0, alive - mpi - io), mpi, io] : [0, 0, 0];
  };
  const picture = paint(slices, Math.ceil(lanes.length / every), (slice, row) => {
    const shares = sharesAt(slice, row);
    const sum = shares[0] + shares[1] + shares[2];
    return [0, 1, 2].map((part) => shares.reduce((mix, share, kind) => mix + (share / sum) * colours[kind][part], 0)).concat(255 * sum);
  });
  show("timeline", picture, () => Math.min(512, lanes.length * 24), {
    column: time,
    row: (row) => `${row * every}`,
    cell: (slice, row) => {
      const [own, mpi, io] = sharesAt(slice, row).map((share) => Math.round(share * 10) * 10);
      return `Rank ${row * every} at ${time(slice)}: about ${own}% computing, ${mpi}% MPI, ${io}% I/O`;
    },
  });
}

function showMatrix() {
  const most = blocks.flat().reduce((a, b) => Math.max(a, b), 1);
  const ranks = (/** @type {number} */ index) => (step > 1 ? `ranks ${index * step} to ${Math.min((index + 1) * step, lanes.length) - 1}` : `rank ${index}`);
  const picture = paint(blocks.length, blocks.length, (to, from) => {
    const heat = Math.max(0, 1 + Math.log10(blocks[from][to] / most) / 4);
    return blocks[from][to] ? [253 - 130 * heat ** 2, 225 - 215 * heat, 160 - 130 * heat, 255] : [128, 128, 128, 24];
  });
  show("matrix", picture, (width) => width, {
    column: (to) => `${to * step}`,
    row: (from) => `${from * step}`,
    cell: (to, from) => `From ${ranks(from)} to ${ranks(to)}: ${size(blocks[from][to])}`,
  });
}

showTimeline();
showMatrix();
