// What the page knows of the job, and how its views hear of changes.

import { connect, perform, read } from "./connection.js";
import { element, html, link, replace } from "./dom.js";

/** @type {RankSet} */
const NOBODY = { label: "[]", brief: "[]", size: 0, parts: [] };

const facts = {
  /** @type {import("./connection.js").LinkState} */ link: "connecting",
  /** @type {Stacks | null} Null from a change of the states until they are read again. */ stacks: null,
  /** @type {CurrentFrame[] | null} The most telling first. Null until they are read again. */ frames: null,
  /** @type {CurrentFrame | null} The one of those whose variables are shown. */ selected: null,
  /** @type {Actionpoint[]} */ actionpointList: [],
  /** @type {Place | null} What the source is to turn to. */ wantedPlace: null,
  /** @type {string} */ tab: "output",
  /** @type {string} */ theme: "light",
  /** @type {LogEntry[]} Like the next, only the latest batch. */ output: [],
  /** @type {LogEntry[]} */ transcript: [],
  isConsoleBusy: false,
};

/** @typedef {JobState & typeof facts} Job */

/** @type {Job} */
export const job = {
  ...facts,
  ...{ programs: [], states: [], nodes: [], reasons: [], hang: null },
  ...{ focus: { text: "[all]", set: NOBODY, stopped: NOBODY, canMove: false, canHalt: false } },
  ...{ canRun: false, isLive: false, isAttached: false, trapsNan: false, checksMemory: false },
  ...{ isReplay: false, isGoingBack: false },
  ...{ epoch: -1, stops: 0, runs: 0, actionpoints: 0, findings: 0 },
};

/** @type {[(keyof Job)[], () => unknown][]} */
const listeners = [];

/** @param {(keyof Job)[]} names @param {() => unknown} listener */
export const onChange = (names, listener) => listeners.push([names, listener]);

/** @param {Partial<Job>} changes */
export function update(changes) {
  Object.assign(job, changes);
  for (const [names, listener] of listeners) if (names.some((name) => name in changes)) listener();
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text, isError = false) {
  const box = element("toast");
  replace(
    box,
    html("span", {}, isError ? `Error: ${text}` : text),
    link("✕", "Close", () => (box.hidden = true), "quiet"),
  );
  Object.assign(box, { hidden: false, className: isError ? "error" : "" });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), isError ? 12000 : 6000);
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** Later actions wait for a change of the focus, since they are meant for the new one. */
let focusing = Promise.resolve(true);

/**
 * Tells the user of a failure, and gives whether there was none.
 * @template {keyof Actions} Name
 * @param {Name} name
 * @param {Actions[Name]} args
 * @param {AbortSignal} [signal]
 */
export function act(name, args, signal) {
  const done = focusing
    .then(() => perform(name, args, signal))
    .then(
      (remark) => (remark && toast(remark), true),
      (error) => (toast(messageOf(error), true), false),
    );
  if (["focus", "focusText", "pickFrame"].includes(name)) focusing = done;
  return done;
}

/**
 * Gives a function that starts `work` and gives up its last run. `busy` is marked meanwhile.
 * What the page shows stays if the connection is lost.
 * @param {(signal: AbortSignal) => Promise<unknown>} work
 * @param {(message: string) => void} onError
 * @param {HTMLElement} [busy]
 */
export function latest(work, onError, busy) {
  let running = new AbortController();
  return async () => {
    running.abort();
    const { signal } = (running = new AbortController());
    if (job.link !== "open") return;
    busy?.setAttribute("aria-busy", "true");
    await work(signal).catch((error) => signal.aborted || job.link !== "open" || onError(messageOf(error)));
    if (!signal.aborted) busy?.removeAttribute("aria-busy");
  };
}

/** @param {Place | null} place */
export const showPlace = (place) => place && update({ wantedPlace: place });

/** @param {RankSet} set */
export const setLink = (set) => link(set.brief, `Focus on ${set.label}`, () => act("focus", { set }), "set");

/** @param {Place | null} place */
export const placeLink = (place) => place && link(place.text, "Show this line", () => showPlace(place), "place");

export function followJob() {
  const readFrames = latest(
    async (signal) => {
      const frames = await read("frames", {}, signal);
      const { frame } = job.selected ?? {};
      const isSame = (/** @type {CurrentFrame} */ it) =>
        it.frame.set.label === frame?.set.label && chosenAt === job.stops;
      update({ frames, selected: frames.find(isSame) ?? frames[0] ?? null });
    },
    () => update({ frames: [], selected: null }),
  );
  const readStacks = latest(
    async (signal) => update({ stacks: await read("stacks", {}, signal) }),
    (failures) =>
      update({ stacks: { tree: [], leftOut: 0, places: [], elsewhere: NOBODY, partial: NOBODY, failures } }),
    element("stacks"),
  );
  let chosenAt = -1;
  element("scope").addEventListener("change", () => (chosenAt = job.stops));
  onChange(["epoch"], readStacks);
  onChange(["epoch", "focus"], readFrames);
  connect(
    ({ state, output, transcript, isConsoleBusy }) =>
      update({
        ...state,
        ...(("epoch" in state || "focus" in state) && { frames: null }),
        ...("epoch" in state &&
          ("states" in state || "stops" in state || "runs" in state || "hang" in state) && { stacks: null }),
        ...(output.length > 0 && { output }),
        ...(transcript.length > 0 && { transcript }),
        ...(isConsoleBusy !== job.isConsoleBusy && { isConsoleBusy }),
      }),
    (link) => link !== job.link && update({ link }),
  );
}
