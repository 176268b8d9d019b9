// A list of lines that grows at its end, and stays there unless the user has scrolled back.

import { beforeFrame, hint, html, replace } from "./dom.js";
import { job, onChange } from "./job.js";

const [MAX_KEPT, MAX_SHOWN, MAX_COLUMNS] = [20000, 1000, 2000];

/**
 * Gives a function that draws it anew, for when `isWanted` has changed.
 * @param {"output" | "transcript"} name
 * @param {HTMLElement} view
 * @param {string} ifEmpty
 * @param {(line: LogEntry) => boolean} isWanted
 */
export function followLog(name, view, ifEmpty, isWanted = () => true) {
  /** @type {LogEntry[]} */
  let lines = [];
  /** How many of the last lines have not been drawn. */
  let fresh = Infinity;
  const row = (/** @type {LogEntry} */ { kind, rank, text }) =>
    html(
      "div",
      { class: kind },
      rank !== null && html("span", { class: "rank" }, `[${rank}]${kind === "stderr" ? "!" : ""}`),
      html("span", {}, kind === "gap" ? "Lines are missing here: they came too fast, or were too many to keep." : text),
    );
  const draw = beforeFrame(() => {
    if (view.offsetParent === null) return;
    const isAtEnd = fresh === Infinity || view.scrollHeight - view.scrollTop - view.clientHeight < 30;
    if (fresh === Infinity || view.querySelector(".hint")) replace(view);
    const wanted = lines
      .slice(Math.max(0, lines.length - fresh))
      .filter((line) => line.rank === null || isWanted(line));
    view.append(...wanted.slice(-MAX_SHOWN).map(row));
    view.classList.toggle(
      "cut",
      (fresh !== Infinity && view.matches(".cut")) || wanted.length > MAX_SHOWN || view.childElementCount > MAX_SHOWN,
    );
    while (view.childElementCount > MAX_SHOWN) view.firstElementChild?.remove();
    if (!view.hasChildNodes()) view.append(hint(lines.length > 0 ? "No line passes the filter." : ifEmpty));
    if (isAtEnd) view.scrollTop = view.scrollHeight;
    fresh = 0;
  });
  const redraw = () => {
    fresh = Infinity;
    draw();
  };
  onChange([name], () => {
    const cut = (/** @type {string} */ text) => (text.length > MAX_COLUMNS ? `${text.slice(0, MAX_COLUMNS)}…` : text);
    const added = job[name].flatMap((entry) => entry.text.split("\n").map((text) => ({ ...entry, text: cut(text) })));
    lines = lines.concat(added);
    if (lines.length > MAX_KEPT) lines = [{ kind: "gap", rank: null, text: "" }, ...lines.slice(-MAX_KEPT)];
    fresh += added.length;
    draw();
  });
  // hpd tells a new connection everything that it has.
  onChange(["link"], () => job.link === "open" && ((lines = []), redraw()));
  new ResizeObserver(redraw).observe(view);
  return redraw;
}
