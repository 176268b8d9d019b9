// The source, with the ranks that stand on each line and its actionpoints.

import { editActionpoint, toggleActionpoint } from "./actionpoints.js";
import { read } from "./connection.js";
import { closest, element, hint, html, link, plural, recall, remember, replace } from "./dom.js";
import { job, latest, onChange, setLink, showPlace } from "./job.js";
import { glyph, placeGroups } from "./palette.js";

/** In pixels, as the style sheet has it. */
const LINE_HEIGHT = 19;
/** The browser lays out only the groups of lines that are in sight. */
const GROUP = 50;
const view = element("source");

/** @type {{path: string, line: number, text: SourceText, rows: HTMLElement[]} | null} */
let shown = null;
/** @type {Place | null} */
let wanted = null;
/** @type {HTMLElement[]} The rows that have marks. */
let marked = [];
let cursor = 0;

/** @param {Place | null | undefined} place */
const rowAt = (place) => (shown && place?.path === shown.path ? shown.rows[place.line - shown.text.first] : undefined);

function mark() {
  for (const row of marked) {
    row.className = "line";
    row.querySelector(".marks")?.remove();
    row.querySelector(".number")?.removeAttribute("title");
  }
  marked = [];
  /** @param {Place | null | undefined} place @param {string[]} styles @param {HTMLElement} [chip] */
  const add = (place, styles, chip) => {
    const row = rowAt(place);
    if (!row) return;
    marked.push(row);
    row.classList.add(...styles);
    if (chip) (row.querySelector(".marks") ?? row.appendChild(html("span", { class: "marks" }))).append(chip);
  };
  const [groups, current] = [placeGroups(), job.frames && job.selected?.frame];
  for (const group of groups) {
    const style = group.shape === "cross" ? "failed" : "occupied";
    add(group.place, [style], html("span", { class: `chip ${style}` }, glyph(group), setLink(group.set)));
  }
  if (current?.place) {
    const isCaller = !groups.some((it) => it.place?.text === current.place?.text);
    add(current.place, ["current"], isCaller ? html("span", { class: "chip" }, "↳", setLink(current.set)) : undefined);
  }
  for (const it of job.actionpointList) {
    const styles = [it.kind, it.isEnabled ? "enabled" : "disabled", it.condition ? "conditional" : "plain"];
    for (const place of it.places)
      add(place, styles, it.notes ? html("span", { class: "notes" }, it.notes) : undefined);
  }
  if (shown) add({ path: shown.path, line: cursor, text: "" }, ["chosen"]);
}

/** Where a line is, in pixels from the top of the pane. @param {number} line */
function heightOf(line) {
  const start = (view.querySelector(".lines")?.getBoundingClientRect().top ?? 0) - view.getBoundingClientRect().top;
  return start + (line - (shown?.text.first ?? 1)) * LINE_HEIGHT;
}

/**
 * It scrolls only if the line is not well in sight. With `isJump` it then goes near the middle.
 * @param {number} line
 */
function scrollTo(line, isJump = true) {
  const [top, margin] = [heightOf(line), isJump ? 2 * LINE_HEIGHT : 0];
  const nearest = Math.max(margin, Math.min(top, view.clientHeight - margin - LINE_HEIGHT));
  if (nearest !== top) view.scrollTop += top - (isJump ? view.clientHeight * 0.4 : nearest);
}

/** @param {Place} place @param {SourceText} text */
function build({ path, line }, text) {
  const rows = text.lines.map((code, index) =>
    html(
      "div",
      { class: "line", "data-line": text.first + index },
      html("span", { class: "number" }, String(text.first + index)),
      html("span", { class: "more" }),
      html("code", {}, code),
    ),
  );
  const lines = html("div", { class: "lines" });
  for (let start = 0; start < rows.length; start += GROUP) {
    const group = html("div", {}, ...rows.slice(start, start + GROUP));
    group.style.height = `${group.childElementCount * LINE_HEIGHT}px`;
    lines.append(group);
  }
  const widest = text.lines.reduce((most, code) => Math.max(most, code.replaceAll("\t", "    ").length), 0);
  lines.style.minWidth = `${widest + 10}ch`;
  const last = text.first + rows.length - 1;
  const further = (/** @type {number} */ count, /** @type {string} */ way, /** @type {number} */ line) =>
    count > 0 &&
    link(`${plural(count, `${way} line`)}…`, "Show them", () => showPlace({ path, line, text: "" }), "link further");
  replace(
    view,
    further(text.first - 1, "earlier", text.first - 1),
    lines,
    further(text.total - last, "later", last + 1),
  );
  Object.assign(element("source-name"), { textContent: text.name.split("/").pop(), title: text.name });
  element("source-note").textContent = text.isNewer
    ? "newer than the program, so its lines may not match"
    : text.name.split("/").slice(0, -1).join("/");
  element("source-note").classList.toggle("warning", text.isNewer);
  [shown, marked] = [{ path, line, text, rows }, []];
}

const highlight = latest(
  async (signal) => {
    if (!shown) return;
    const { path, line, text, rows } = shown;
    (await read("highlighting", { path, line }, signal)).slice(0, rows.length).forEach((pieces, index) => {
      let [code, end] = [text.lines[index], 0];
      const parts = pieces.map(([length, kind]) => {
        const part = code.slice(end, (end += length));
        return kind === " " ? part : html("span", { class: kind }, part);
      });
      rows[index].querySelector("code")?.replaceChildren(...parts, code.slice(end));
    });
  },
  // Plain text serves as well.
  () => {},
);

/** @param {string} name @param {string} text */
function showInstead(name, text) {
  [shown, marked] = [null, []];
  [element("source-name").textContent, element("source-note").textContent] = [name, ""];
  replace(view, hint(text));
}

const open = latest(
  async (signal) => {
    const place = wanted ?? (await read("locate", { function: null }, signal));
    if (!place) {
      const frame = job.selected?.frame;
      const where = frame ? `${frame.set.label} is in ${frame.function}, which has` : "The program has";
      const advice = `${where} no line information; compile it with -g. Stacks, Why and disassemble still work.`;
      return showInstead(
        "Source",
        job.programs.length > 0 ? advice : "No program is loaded. Use load, attach or core in the console.",
      );
    }
    const wasShown = rowAt(place);
    if (wasShown) turnTo(place);
    // It is read again in any case, since it may have been edited.
    const text = await read("source", { path: place.path, line: wasShown && shown ? shown.line : place.line }, signal);
    if (shown?.path === place.path && JSON.stringify(text) === JSON.stringify(shown.text)) return;
    build(wasShown && shown ? { ...place, line: shown.line } : place, text);
    turnTo(place);
    highlight();
  },
  (message) => showInstead(wanted?.path.split("/").pop() ?? "Source", message),
);

/** @param {Place} place */
function turnTo(place) {
  cursor = place.line;
  mark();
  scrollTo(place.line);
}

/** @param {number} line @returns {Place} */
const placeOf = (line) => ({ path: shown?.path ?? "", line, text: `${element("source-name").textContent}:${line}` });

/** @param {MouseEvent} event */
function onClick(event) {
  const line = Number(closest(event, ".line")?.dataset.line);
  if (!line) return;
  cursor = line;
  if (closest(event, ".more") || (event.type === "contextmenu" && closest(event, ".number"))) {
    event.preventDefault();
    editActionpoint(placeOf(line));
  } else if (closest(event, ".number")) toggleActionpoint(placeOf(line), event.shiftKey ? "barrier" : "breakpoint");
  mark();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (!shown || event.target !== view || event.ctrlKey || event.metaKey || event.altKey) return;
  const page = Math.floor(view.clientHeight / LINE_HEIGHT);
  const by = { ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity }[event.key];
  if (by) {
    cursor = Math.max(shown.text.first, Math.min(cursor + by, shown.text.first + shown.rows.length - 1));
    mark();
    scrollTo(cursor, false);
  } else if (event.key === "Enter") editActionpoint(placeOf(cursor));
  else if (["b", "F9", "B"].includes(event.key))
    toggleActionpoint(placeOf(cursor), event.shiftKey ? "barrier" : "breakpoint");
  else return;
  event.preventDefault();
}

/** @param {number} line */
export const goToLine = (line) => shown && showPlace(placeOf(Math.max(1, Math.min(line, shown.text.total))));

export function startSource() {
  let followed = "";
  /**
   * It turns only when the ranks have moved, so that the user can read elsewhere.
   * @param {Place | null | undefined} place
   */
  const follow = (place) => {
    const key = `${job.stops} ${place?.path} ${place?.line}`;
    if (place && key !== followed) showPlace(place);
    if (place) followed = key;
  };
  wanted = recall("place", null);
  onChange(["wantedPlace"], () => {
    wanted = job.wantedPlace;
    remember("place", wanted);
    open();
  });
  onChange(["programs"], open);
  // SOURCE_PATH may have been set.
  onChange(["epoch"], () => shown || open());
  onChange(["stops"], () => follow(job.reasons.find((it) => it.isInFocus && it.place)?.place));
  onChange(["selected"], () => (job.selected?.frame.place || shown ? follow(job.selected?.frame.place) : open()));
  onChange(["stacks"], () => job.hang?.isDeadlock && !job.selected && follow(job.stacks?.places[0]?.frame.place));
  onChange(["stacks", "reasons", "frames", "selected", "actionpointList"], mark);
  let lastHeight = 0;
  // A line that was in sight stays so.
  new ResizeObserver(() => {
    if (heightOf(cursor) >= 0 && heightOf(cursor) < lastHeight) scrollTo(cursor);
    lastHeight = view.clientHeight;
  }).observe(view);
  view.addEventListener("click", onClick);
  view.addEventListener("contextmenu", onClick);
  view.addEventListener("keydown", onKey);
}
