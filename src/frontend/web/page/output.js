// The program's own lines, each with its rank.

import { element, field } from "./dom.js";
import { job, onChange } from "./job.js";
import { followLog } from "./log.js";
import { membership } from "./sets.js";

export function startOutput() {
  const [onlyFocus, filter] = [field("output-focus"), field("output-filter")];
  let focus = membership(job.focus.set);
  const isWanted = (/** @type {LogEntry} */ { rank, text }) =>
    (!onlyFocus.checked || focus[rank ?? 0] === 1) && text.includes(filter.value);
  const redraw = followLog("output", element("output"), "The program has written nothing yet.", isWanted);
  onChange(["focus"], () => {
    focus = membership(job.focus.set);
    if (onlyFocus.checked) redraw();
  });
  for (const control of [onlyFocus, filter]) control.addEventListener("input", redraw);
}
