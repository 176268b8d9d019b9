// Shows the value of the name under the pointer in the source.

import { read } from "./connection.js";
import { closest, element, html, showTip } from "./dom.js";
import { job, latest, onChange } from "./job.js";
import { sparkline } from "./charts.js";
import { valueText } from "./variables.js";

const DELAY = 250;
/** A name, with the members and plain subscripts that lead to it. */
const PATH = /(?:[A-Za-z_]\w*(?:\[[\w\s+-]*\])*(?:\.|->|%|::))*[A-Za-z_]\w*$/;

/** @param {MouseEvent} event */
function expressionAt(event) {
  const code = closest(event, "code");
  if (!code || closest(event, ".c, .s, .k, .t, .p")) return null;
  const [walker, range] = [document.createTreeWalker(code, NodeFilter.SHOW_TEXT), new Range()];
  for (let before = ""; walker.nextNode(); before += walker.currentNode.textContent) {
    const text = walker.currentNode.textContent ?? "";
    for (const { 0: word, index } of text.matchAll(/[A-Za-z_]\w*/g)) {
      range.setStart(walker.currentNode, index);
      range.setEnd(walker.currentNode, index + word.length);
      const { left, right } = range.getBoundingClientRect();
      if (left <= event.x && event.x <= right)
        return PATH.exec((before + text.slice(0, index + word.length)).slice(-200))?.[0];
    }
  }
  return null;
}

export function startHover() {
  const view = element("source");
  /** @type {MouseEvent | null} */
  let resting = null;
  let timer = 0;
  const show = latest(
    async (signal) => {
      const [at, expression] = [resting, resting && expressionAt(resting)];
      if (!at || !expression || !job.selected || !job.frames) return;
      const row = await read("value", { at: { set: job.selected.scope, expression, steps: [] } }, signal);
      const heading = html(
        "div",
        {},
        html("b", {}, expression),
        " ",
        html("span", { class: "soft" }, `${row.type}, in ${job.selected?.frame.function.slice(0, 60)}`),
      );
      showTip(
        at,
        heading,
        html("div", { class: "value" }, ...valueText(row, job.selected?.scope)),
        row.sparkline && sparkline(row.sparkline),
      );
    },
    // Many a word is no variable here.
    () => {},
  );
  const hide = () => {
    clearTimeout(timer);
    resting = null;
    showTip();
    show();
  };
  view.addEventListener("mousemove", (event) => {
    hide();
    timer = setTimeout(() => ((resting = event), show()), DELAY);
  });
  for (const name of ["mouseleave", "scroll"]) view.addEventListener(name, hide);
  onChange(["frames"], hide);
}
