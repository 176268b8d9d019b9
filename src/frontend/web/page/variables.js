// Watches and locals as a tree, merged over the ranks.

import { editActionpoint } from "./actionpoints.js";
import { showArray } from "./arrays.js";
import { sparkline } from "./charts.js";
import { read } from "./connection.js";
import {
  element,
  field,
  hint,
  html,
  link,
  onSubmit,
  recall,
  remember,
  replace,
  replaceRows,
  walkWithArrows,
} from "./dom.js";
import { act, job, latest, messageOf, onChange, setLink, update } from "./job.js";
import { colourBy } from "./ranks.js";

/** @typedef {{digest: string, text: string}} Seen */
/** @typedef {{at: PartPath & {set: RankSet}, key: string, depth: number, signal: AbortSignal}} Position */

/** @type {string[]} */
let watches = recall("watches", []);
/** @type {Map<string, number>} How many pages of each open row are shown. */
const opened = new Map(recall("opened", []));
/** @type {Map<string, Seen>[]} The values at this stop, and at the last one at which any were shown. */
let [current, previous] = [new Map(), new Map()];

/** No row is drawn anew until the value that is being typed is done. */
let editing = Promise.resolve(null);

/** @param {ValueRow} row */
const plainText = (row) =>
  row.summary ?? row.classes.map((it) => `${row.classCount > 1 ? `${it.set.label} ` : ""}${it.text}`).join(" | ");

/**
 * @param {ValueRow} row
 * @param {RankSet | undefined} asked A value that all of these share needs no label.
 * @param {(it: ValueClass, cell: HTMLElement) => void} [edit]
 */
export function valueText(row, asked, edit) {
  const isShared = row.classCount === 1 && row.set.label === asked?.label;
  const each = (/** @type {ValueClass} */ it) => {
    const cell = html("span", { class: it.isMissing ? "soft" : "datum", title: it.text }, it.text);
    cell.addEventListener("dblclick", () => edit?.(it, cell));
    return html("span", { class: "class" }, !isShared && setLink(it.set), cell);
  };
  return row.summary ? [html("span", { class: "class summary" }, row.summary)] : row.classes.map(each);
}

/**
 * Puts a field in the place of `cell`, until Escape or a new value.
 * @param {HTMLElement} cell
 * @param {Members} set
 * @param {string} target
 * @param {string} value
 */
function startEditing(cell, set, target, value) {
  const input = html("input", { value, "aria-label": `New value of ${target}`, spellcheck: "false" });
  const form = html(
    "form",
    { class: "editor", onclick: (/** @type {Event} */ event) => event.stopPropagation() },
    input,
  );
  let release = () => {};
  editing = new Promise((resolve) => (release = () => resolve(null)));
  const end = () => {
    release();
    const row = /** @type {HTMLElement | null} */ (form.closest("[data-key]"));
    input.removeEventListener("blur", end);
    form.replaceWith(cell);
    return row;
  };
  cell.replaceWith(form);
  input.select();
  input.addEventListener("blur", end);
  input.addEventListener("keydown", (event) => event.key === "Escape" && end()?.focus());
  onSubmit(form, async () => (await act("assign", { set, target, value: input.value })) && end()?.focus());
}

/** @param {Position} position @param {Record<string, unknown>} settings @param {import("./dom.js").Child[]} children */
function item({ key, depth }, settings, ...children) {
  const row = html(
    "div",
    { class: "variable", role: "treeitem", tabindex: -1, "data-key": key, "aria-level": depth + 1, ...settings },
    ...children,
  );
  row.style.setProperty("--indent", String(Math.min(depth, 12)));
  return row;
}

/** @param {string} key @param {number} pages */
function setOpened(key, pages) {
  if (pages) opened.set(key, pages);
  else opened.delete(key);
  remember("opened", [...opened]);
  (key.startsWith("watch") ? readWatches : readLocals)();
}

/** @param {string} expression */
function removalOf(expression) {
  const remove = () => setWatches(watches.filter((it) => it !== expression));
  return link("✕", `Remove the watch ${expression}`, remove, "quiet");
}

/**
 * The row, and what is open under it.
 * @param {ValueRow} row
 * @param {Position} position
 * @returns {Promise<HTMLElement[]>}
 */
async function rowsOf(row, position) {
  const [{ at, key, depth }, { expression }] = [position, row];
  const [opens, isOpen] = [row.opens || row.summary !== null, opened.has(key)];
  const identity = `${at.expression === null ? job.selected?.frame.function : ""} ${row.set.label} ${key}`;
  const before = previous.get(identity);
  current.set(identity, { digest: row.digest, text: plainText(row) });
  const hasChanged = before !== undefined && before.digest !== row.digest;
  const canEdit = expression !== null && row.canSet && job.isLive;
  const edit = (/** @type {ValueClass} */ it, /** @type {HTMLElement} */ cell) =>
    canEdit && startEditing(cell, it.set, expression, it.text);
  const value = html("span", { class: "value" }, ...valueText(row, at.set, edit));
  const editAll = () =>
    canEdit && startEditing(value, row.set, expression, row.classCount === 1 ? row.classes[0].text : "");
  const watch = depth === 0 ? at.expression : null;
  const tools = html(
    "span",
    { class: "actions" },
    canEdit && link("edit", `Change ${expression} (F2)`, editAll, "quiet"),
    expression && row.opens && link("plot", `Show ${expression} as an array`, () => showArray(expression), "quiet"),
    expression && !row.opens && link("ranks", `Colour the ranks by ${expression}`, () => colourBy(expression), "quiet"),
    expression &&
      job.isLive &&
      link("stop", `Stop when ${expression} changes`, () => editActionpoint(expression, "watchpoint"), "quiet"),
    watch !== null && removalOf(watch),
  );
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    if (event.target !== own) return;
    if (event.key === "F2") editAll();
    if (opens && event.key === (isOpen ? "ArrowLeft" : "ArrowRight")) own.click();
  };
  const own = item(
    position,
    { "aria-expanded": opens && String(isOpen), onclick: () => opens && setOpened(key, Number(!isOpen)), onkeydown },
    html("span", { class: "name", title: row.type }, watch ?? row.name),
    hasChanged && html("span", { class: "changed", title: `Changed. At the last stop: ${before.text}` }, "Δ"),
    value,
    row.sparkline && sparkline(row.sparkline),
    tools,
  );
  const inside = { ...position, at: { ...at, set: row.set }, depth: depth + 1 };
  return [own, ...(opens && isOpen ? await pagesOf(inside, row.opens ? partsPage : classesPage(row)) : [])];
}

/** @typedef {(position: Position, from: number) => Promise<{rows: HTMLElement[], next: number | null}>} ReadPage */

/** @type {ReadPage} */
async function partsPage(position, from) {
  const { rows, next, failures } = await read("parts", { at: position.at, from }, position.signal);
  const each = (/** @type {ValueRow} */ row) => {
    const at = { ...position.at, steps: [...position.at.steps, row.step] };
    return rowsOf(row, { ...position, at, key: `${position.key}/${row.name}` });
  };
  return { rows: [...(await Promise.all(rows.map(each))).flat(), ...(failures ? [hint(failures)] : [])], next };
}

/** @param {ValueRow} row @returns {ReadPage} */
const classesPage =
  ({ expression, canSet }) =>
  async (position, from) => {
    const { classes, next } = await read("classes", { at: position.at, from }, position.signal);
    const each = (/** @type {ValueClass} */ it) => {
      const cell = html("span", { class: "datum" }, it.text);
      const edit = () => expression !== null && canSet && job.isLive && startEditing(cell, it.set, expression, it.text);
      const settings = {
        ondblclick: edit,
        onkeydown: (/** @type {KeyboardEvent} */ event) => event.key === "F2" && edit(),
      };
      return item(
        { ...position, key: `${position.key}/${it.set.label}` },
        settings,
        html("span", { class: "class" }, setLink(it.set), cell),
      );
    };
    return { rows: classes.map(each), next };
  };

/** @param {Position} position @param {ReadPage} readPage */
async function pagesOf(position, readPage) {
  const [all, pages] = [/** @type {HTMLElement[]} */ ([]), opened.get(position.key) ?? 1];
  /** @type {number | null} */
  let from = 0;
  for (let page = 0; page < pages && from !== null; page++) {
    const { rows, next } = await readPage(position, from);
    all.push(...rows);
    from = next;
  }
  const more = () =>
    item(
      { ...position, key: `${position.key}/more` },
      { onclick: () => setOpened(position.key, pages + 1) },
      html("span", { class: "link" }, "more…"),
    );
  return from === null ? all : [...all, more()];
}

const readWatches = latest(
  async (signal) => {
    if (!job.frames) return;
    const each = async (/** @type {string} */ expression) => {
      const at = { set: job.focus.stopped, expression, steps: [] };
      const position = { at, key: `watch ${expression}`, depth: 0, signal };
      const failed = (/** @type {unknown} */ error) => {
        const cells = [
          html("span", { class: "name" }, expression),
          html("span", { class: "value soft" }, messageOf(error)),
        ];
        return [item(position, {}, ...cells, html("span", { class: "actions" }, removalOf(expression)))];
      };
      return read("value", { at }, signal)
        .then((row) => rowsOf(row, position))
        .catch(failed);
    };
    const rows = await Promise.all(watches.map(each));
    await editing;
    if (!signal.aborted && job.link === "open") replaceRows(element("watches"), rows.flat());
  },
  (message) => replace(element("watches"), hint(message)),
);

const readLocals = latest(
  async (signal) => {
    if (!job.frames) return;
    const at = job.selected && { set: job.selected.scope, expression: null, steps: [] };
    const rows = at ? await pagesOf({ at, key: "locals", depth: 0, signal }, partsPage) : [];
    await editing;
    signal.throwIfAborted();
    const idle = job.focus.canHalt
      ? "The focus is running. Halt it to see its variables."
      : "No rank of the focus is stopped.";
    replaceRows(element("locals"), rows.length > 0 ? rows : [hint(at ? "This frame has no variables." : idle)]);
    element("variables").removeAttribute("aria-busy");
  },
  (message) => {
    replace(element("locals"), hint(message));
    element("variables").removeAttribute("aria-busy");
  },
);

/** @param {string[]} all */
function setWatches(all) {
  watches = [...new Set(all)];
  remember("watches", watches);
  readWatches();
}

export function startVariables() {
  const [scope, input] = [field("scope"), field("watch")];
  onChange(["runs"], () => ([current, previous] = [new Map(), new Map()]));
  onChange(["stops"], () => current.size > 0 && ([current, previous] = [new Map(), current]));
  onChange(["frames", "selected"], () => {
    element("variables").setAttribute("aria-busy", "true");
    readWatches();
    readLocals();
    if (!job.frames) return;
    const keyOf = (/** @type {CurrentFrame} */ it) => `${it.scope.label} ${it.frame.function}`;
    const each = (/** @type {CurrentFrame} */ it, /** @type {number} */ value, /** @type {CurrentFrame[]} */ all) =>
      all.findIndex((other) => keyOf(other) === keyOf(it)) === value &&
      html(
        "option",
        { value, selected: job.selected !== null && keyOf(it) === keyOf(job.selected) },
        `${it.scope.brief} ${it.frame.function}`,
      );
    replace(scope, ...job.frames.map(each));
    scope.hidden = job.frames.length === 0;
  });
  scope.addEventListener("change", () => update({ selected: job.frames?.[Number(scope.value)] ?? null }));
  onSubmit(element("watch-form"), () => {
    if (input.value.trim()) setWatches([...watches, input.value.trim()]);
    input.value = "";
  });
  walkWithArrows(element("variables"));
  element("watches").addEventListener("keydown", (event) => {
    const key = /** @type {HTMLElement} */ (event.target).dataset.key;
    if (event.key === "Delete" && key) setWatches(watches.filter((it) => key !== `watch ${it}`));
  });
}
