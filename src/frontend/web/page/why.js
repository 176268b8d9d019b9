// Who waits for whom, the queues, the findings and the heap. Each row leads to its ranks and its line.

import { read } from "./connection.js";
import { element, hint, html, link, recall, remember, replace, svg } from "./dom.js";
import { act, job, latest, onChange, placeLink, setLink, showPlace, update } from "./job.js";

/** @type {Record<ReportName, string>} */
const TITLES = { waits: "Waits", queues: "Queues", findings: "Findings", heap: "Heap", leaks: "Scan for leaks" };

/** @type {ReportName} */
let which = recall("report", "waits");
/** A scan is too slow to repeat unasked. */
let isScanWanted = false;

/** @param {WaitGraph} graph */
function figure({ nodes, arrows, halfSize: [width, height], halfBox, caption }) {
  const box = (/** @type {WaitGraph["nodes"][0]} */ { set, place, centre, isSuspect, lines }) => {
    const onclick = () => (showPlace(place), act("focus", { set }));
    const text = (/** @type {string} */ line, /** @type {number} */ at) =>
      svg(
        "text",
        { y: [-12, 5, 21][at], class: ["who", "call", "where"][at] },
        at === 0 && isSuspect ? `! ${line}` : line,
      );
    const frame = svg("rect", { x: -halfBox[0], y: -halfBox[1], width: 2 * halfBox[0], height: 2 * halfBox[1], rx: 6 });
    return svg(
      "g",
      { class: isSuspect && "suspect", transform: `translate(${centre})`, onclick },
      frame,
      ...lines.map(text),
    );
  };
  const tip = {
    id: "arrow-tip",
    viewBox: "0 0 10 10",
    refX: 9,
    refY: 5,
    markerWidth: 7,
    markerHeight: 7,
    orient: "auto",
  };
  const picture = svg(
    "svg",
    { role: "img", "aria-label": "Wait-for graph", viewBox: `${-width} ${-height} ${2 * width} ${2 * height}` },
    svg("title", {}, caption),
    svg("marker", tip, svg("polygon", { points: "0,0 10,5 0,10" })),
    ...arrows.map(([d, isAny]) => svg("path", { d, class: isAny && "any" })),
    ...nodes.map(box),
  );
  const frame = html("figure", { class: "graph" }, picture);
  frame.style.setProperty("--width", `${2 * width}px`);
  return frame;
}

/** @param {ReportRow} row */
const line = ({ style, set, text, place }) =>
  html("li", { class: style }, set && setLink(set), html("span", { class: "words" }, text), placeLink(place));

const refresh = latest(
  async (signal) => {
    if (job.tab !== "why") return;
    if (which === "leaks" && !isScanWanted) which = "heap";
    isScanWanted = false;
    remember("report", which);
    const choice = (/** @type {[string, string]} */ [name, title]) => {
      const button = link(title, "", () => showReport(/** @type {ReportName} */ (name)), "choice");
      return Object.assign(button, {
        id: `report-${name}`,
        ariaPressed: String(name === which),
        hidden: name === "leaks" && !job.checksMemory,
      });
    };
    const [choices, active] = [element("why-choice"), document.activeElement?.id];
    replace(
      choices,
      ...Object.entries(TITLES).map(choice),
      html("span", { class: "spring" }),
      link("Refresh", "Look again", () => showReport(which), "quiet"),
    );
    if (active?.startsWith("report-")) element(active).focus();
    if (which === "heap" && !job.checksMemory)
      return replace(element("why"), hint("Start hpd with --memory to see the heap."));
    const { rows, graphs } = await read("report", { which }, signal);
    replace(element("why"), html("ul", { class: "report" }, ...rows.map(line)), ...graphs.map(figure));
  },
  (message) => replace(element("why"), hint(message)),
  element("why"),
);

/** @param {ReportName} name */
export function showReport(name) {
  [which, isScanWanted] = [name, name === "leaks"];
  update({ tab: "why" });
}

/** It leaves a tab in which the user is at work. @param {ReportName} name */
function offerReport(name) {
  const isInUse = job.tab !== "why" && element(`${job.tab}-panel`).matches(":focus-within");
  element("why-tab").classList.toggle("unread", isInUse);
  if (isInUse) which = name;
  else showReport(name);
}

export function startWhy() {
  onChange(["tab", "findings"], refresh);
  onChange(["states", "stops", "runs", "hang"], refresh);
  onChange(["focus"], () => which === "heap" && refresh());
  onChange(["hang"], () => job.hang?.isDeadlock && offerReport("waits"));
  onChange(["findings"], () => job.findings > 0 && offerReport("findings"));
}
