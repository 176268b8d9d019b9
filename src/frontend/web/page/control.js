// The buttons that move the job, the field for the focus, and the keys of the whole page.

import { closest, element, field, html, link, onSubmit, openDialog, replace, svg } from "./dom.js";
import { openFinder } from "./find.js";
import { act, job, onChange, update } from "./job.js";

/**
 * @typedef {{name: string, keys: string[], help: string, act: () => unknown, icon?: string,
 *   isAble?: () => boolean, isShown?: () => boolean}} Command
 */

/** In milliseconds. */
const TYPING_PAUSE = 1500;
let lastTyped = -Infinity;
/** A start that has not ended yet, as in a batch queue. */
let starting = /** @type {AbortController | null} */ (null);

/**
 * The keyboard starts on Cancel, so that a stray key ends nothing.
 * @param {string} question
 * @param {string} verb
 * @param {() => unknown} work
 */
function askFirst(question, verb, work) {
  const yes = link(verb, "", () => (dialog.close(), work()), "main");
  const dialog = openDialog(
    question,
    html(
      "div",
      { class: "buttons" },
      link("Cancel", "", () => dialog.close(), ""),
      yes,
    ),
  );
}

async function run() {
  const own = (starting = new AbortController());
  enableButtons();
  await act("run", {}, own.signal);
  if (starting === own) starting = null;
  enableButtons();
}

/**
 * @param {string} name
 * @param {Motion} motion
 * @param {string[]} keys
 * @param {string} help
 * @param {string} icon
 * @returns {Command}
 */
const mover = (name, motion, keys, help, icon) => ({
  ...{ name, keys, help, icon, isAble: () => job.focus.canMove },
  act: () => act("move", { motion, isAlone: field("alone").checked }),
});

/** @param {string} tab @param {string} [id] */
function showTab(tab, id) {
  update({ tab });
  if (id) element(id).focus();
}

/** @type {Command[]} Those with an icon have a button. */
const COMMANDS = [
  {
    ...{
      name: "Run",
      keys: ["r"],
      help: "Start the whole job, or start it again",
      icon: "M13 8a5 5 0 1 1-1.6-3.7M12.5 1.5v3.5H9",
    },
    isAble: () => job.canRun && !starting,
    act: () => (job.isLive ? askFirst("Kill the job and start it again?", "Start again", run) : run()),
  },
  {
    ...{ name: "Back", keys: ["C", "Shift+F8"], icon: "M12 2.5v11L3 8z", isShown: () => job.isReplay },
    help: "In a replay: go back to the last breakpoint or watchpoint of the focus",
    isAble: () => job.isReplay && job.runs > 0 && !job.isGoingBack,
    act: () => act("goBack", {}),
  },
  mover("Continue", "continue", ["c", "F8"], "Resume the focus", "M4 2.5v11l9-5.5z"),
  {
    ...{ name: "Halt", keys: ["h", "F6"], help: "Stop the focus", icon: "M5 3v10M11 3v10" },
    isAble: () => job.focus.canHalt || starting !== null,
    act: () => (starting && !job.isLive ? starting.abort() : act("halt", {})),
  },
  mover("Next", "next", ["n", "F10"], "Go to the next line, over calls", "M2 9a6 6 0 0 1 11-2.5M13.5 3v4h-4M8 12.5v.1"),
  mover("Step", "step", ["s", "F11"], "Go to the next line, into calls", "M8 1.5v8M4.5 6.5 8 10l3.5-3.5M8 13.5v.1"),
  mover(
    "Finish",
    "finish",
    ["f", "Shift+F11"],
    "Run until this function returns",
    "M8 10V2M4.5 5 8 1.5 11.5 5M8 13.5v.1",
  ),
  {
    ...{
      name: "End",
      keys: [],
      help: "Kill what hpd launched, and let go of what it attached to",
      icon: "M3.5 3.5h9v9h-9z",
    },
    isAble: () => job.isLive,
    act: () =>
      askFirst(job.isAttached ? "Let the job go?" : "Kill the job?", job.isAttached ? "Detach" : "Kill", () =>
        act("end", {}),
      ),
  },
  { name: "Focus", keys: ["["], help: "Type a set to focus on", act: () => field("focus").select() },
  { name: "All", keys: ["a"], help: "Focus on all ranks", act: () => act("focusText", { text: "all" }) },
  { name: "Find", keys: ["/"], help: "Find a file or function", act: openFinder },
  { name: "Watch", keys: ["w"], help: "Add a watch", act: () => element("watch").focus() },
  { name: "Output", keys: ["1"], help: "Show the output", act: () => showTab("output") },
  { name: "Console", keys: ["2", ":"], help: "Type a command", act: () => showTab("console", "command") },
  { name: "Arrays", keys: ["3"], help: "Look at an array", act: () => showTab("arrays", "array-expression") },
  { name: "Why", keys: ["4"], help: "Show who waits for whom", act: () => showTab("why") },
  { name: "Keys", keys: ["?"], help: "Show this list", act: showKeys },
];

const OTHER_KEYS = [
  ["Escape", "Leave a field or an enlarged pane, or interrupt a command"],
  ["b  B", "In the source: set or remove a breakpoint, or a barrier. So do a click and Shift+click on a line's number"],
  ["Enter", "In the source: a condition and more. In the ranks: focus; with Shift a range, with Ctrl one more"],
  ["F2", "In the variables: change a value. So does a double click. Delete removes a watch"],
  ["+  -", "In an array: zoom"],
];

function showKeys() {
  const own = COMMANDS.filter((it) => it.keys.length > 0).map((it) => [it.keys.join("  "), it.help]);
  const row = (/** @type {string[]} */ [keys, help]) =>
    html("tr", {}, html("th", {}, html("kbd", {}, keys)), html("td", {}, help));
  openDialog("Keys", html("table", {}, ...[...own, ...OTHER_KEYS].map(row)));
}

const isAble = (/** @type {Command} */ command) => !command.isAble || (job.link === "open" && command.isAble());

/** They are only marked, since a button that is disabled would lose the keyboard at each step. */
function enableButtons() {
  for (const command of COMMANDS.filter((it) => it.icon)) {
    const button = element(`control-${command.name}`);
    button.hidden = command.isShown?.() === false;
    button.ariaDisabled = String(!isAble(command));
    button.classList.toggle(
      "main",
      command.name === (job.isLive ? (job.focus.canMove ? "Continue" : "Halt") : "Run") && isAble(command),
    );
  }
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog"))
    return;
  const isTyping = closest(event, "input:not([type=checkbox]), select");
  // If a field goes while the user types in it, the rest of the text must not move the job.
  const isStray = event.key.length === 1 && event.timeStamp - lastTyped < TYPING_PAUSE;
  lastTyped = event.key.length === 1 && (isTyping || isStray) ? event.timeStamp : -Infinity;
  if (event.key === "Escape" && isTyping) return element("source").focus();
  const key = event.shiftKey && event.key.length > 1 ? `Shift+${event.key}` : event.key;
  const command = COMMANDS.find((it) => it.keys.includes(key) && !((isTyping || isStray) && key.length === 1));
  if (!command) return;
  event.preventDefault();
  if (isAble(command)) command.act();
}

export function startControl() {
  const button = (/** @type {Command} */ command) => {
    const { name, keys, help, icon } = command;
    const settings = { id: `control-${name}`, title: keys.length > 0 ? `${help} (${keys.join(", ")})` : help };
    const picture = svg("svg", { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: icon }));
    return html("button", { ...settings, onclick: () => isAble(command) && command.act() }, picture, name);
  };
  replace(element("controls"), ...COMMANDS.filter((it) => it.icon).map(button));
  enableButtons();
  onChange(["focus", "canRun", "isLive", "link", "isReplay", "isGoingBack", "runs"], enableButtons);
  const focus = field("focus");
  const showFocus = () => {
    if (!focus.matches(":focus")) focus.value = job.focus.text;
    focus.classList.toggle("narrowed", job.focus.text !== "[all]");
  };
  onChange(["focus"], showFocus);
  focus.addEventListener("blur", showFocus);
  onSubmit(
    element("focus-form"),
    async () => (await act("focusText", { text: focus.value })) && element("source").focus(),
  );
  element("focus-all").addEventListener("click", () => act("focusText", { text: "all" }));
  element("find").addEventListener("click", openFinder);
  element("help").addEventListener("click", showKeys);
  addEventListener("keydown", onKey);
  addEventListener("pointerdown", () => (lastTyped = -Infinity));
  addEventListener("keydown", (event) => event.key === "Enter" && (lastTyped = -Infinity), { capture: true });
}
