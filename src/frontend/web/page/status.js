// One line that says how the job stands: why it has stopped, that it hangs, or that the connection is lost.

import { element, html, link, plural, replace } from "./dom.js";
import { job, onChange, setLink, showPlace, update } from "./job.js";
import { showReport } from "./why.js";

const MAX_REASONS = 3;

const LINK_TEXTS = {
  connecting: "Connecting to hpd…",
  lost: "The connection to hpd is lost, so this may be out of date. Trying again. A new hpd has a new address.",
  ended: "The session has ended. What is shown is from before that.",
};

/** @param {Reason} reason */
function reasonText({ set, weight, text, place }) {
  const words = place ? link(text, text, () => showPlace(place), "text") : html("span", { class: "text" }, text);
  return html("span", { class: `reason ${weight}` }, setLink(set), words);
}

function draw() {
  const [bar, { hang, reasons, states }] = [element("status"), job];
  const count = (/** @type {StateName} */ name) => states.find((it) => it.name === name)?.set.size ?? 0;
  const isAlarm = hang?.isDeadlock || ["failed", "endedBadly"].includes(reasons[0]?.weight);
  document.body.dataset.link = job.link;
  document.title = (isAlarm ? "! " : "") + [...job.programs, "hpd"].join(" – ");
  element("program").textContent = job.programs.join(", ");
  bar.className = job.link === "lost" || (job.link === "open" && isAlarm) ? "alarm" : "";
  if (job.link !== "open") return replace(bar, LINK_TEXTS[job.link]);
  const idle = [
    [job.isGoingBack, "Running the job again, to go back."],
    [count("running"), "Running."],
    [count("not started"), "Nothing has run yet. Set breakpoints in the source, and press Run."],
    [count("core"), "These are core files, which can only be looked at."],
    [states.length, "Stopped."],
    [job.epoch >= 0, "No program is loaded."],
  ].find(([holds]) => holds);
  replace(
    bar,
    hang && link(hang.text, "Show who waits for whom", () => showReport("waits"), "text hang"),
    ...reasons.slice(0, MAX_REASONS).map(reasonText),
    reasons.length > MAX_REASONS && link("more…", "The console lists all", () => update({ tab: "console" })),
    !hang && reasons.length === 0 && html("span", { class: "text" }, String(idle?.[1] ?? "")),
    html(
      "span",
      { class: "counts" },
      states
        .map(({ name, set }) =>
          states.length > 1 ? `${set.size.toLocaleString("en")} ${name}` : `${plural(set.size, "rank")}, ${name}`,
        )
        .join(" · "),
    ),
  );
}

export function startStatus() {
  draw();
  onChange(["link", "reasons", "hang", "states", "programs", "isGoingBack"], draw);
}
