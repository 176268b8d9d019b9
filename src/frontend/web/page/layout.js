// The tabs, the sizes of the panes, and light or dark.

import { closest, element, html, link, recall, remember } from "./dom.js";
import { job, onChange, update } from "./job.js";

const TABS = { output: "Output", console: "Console", arrays: "Arrays", why: "Why" };
const LEAST_SIZE = 80;
const root = document.documentElement;

function startTabs() {
  const names = Object.keys(TABS);
  for (const [name, title] of Object.entries(TABS)) {
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      const next = names[names.indexOf(name) + ({ ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? NaN)];
      if (next) (update({ tab: next }), element(`${next}-tab`).focus());
    };
    element("tabs").append(
      html("button", { id: `${name}-tab`, role: "tab", onclick: () => update({ tab: name }), onkeydown }, title),
    );
  }
  onChange(["tab"], () => {
    remember("tab", job.tab);
    for (const name of names) {
      element(`${name}-panel`).hidden = name !== job.tab;
      Object.assign(element(`${name}-tab`), {
        ariaSelected: String(name === job.tab),
        tabIndex: name === job.tab ? 0 : -1,
      });
    }
    element(`${job.tab}-tab`).classList.remove("unread");
    root.dataset.tab = job.tab;
  });
  onChange(["output"], () => element("output-tab").classList.toggle("unread", job.tab !== "output"));
}

/**
 * It sets the variable `data-size`, which sizes the pane before it, or with `data-backward` the one after.
 * @param {HTMLElement} bar
 */
function startSplitter(bar) {
  const [name, isAcross, isBackward] = [bar.dataset.size ?? "", bar.dataset.axis === "x", "backward" in bar.dataset];
  const pane = /** @type {HTMLElement} */ (isBackward ? bar.nextElementSibling : bar.previousElementSibling);
  const resize = (/** @type {number} */ by) => {
    const [size, room] = isAcross
      ? [pane.offsetWidth, innerWidth * 0.45]
      : [pane.offsetHeight, innerHeight - 2 * LEAST_SIZE];
    remember(name, `${Math.max(LEAST_SIZE, Math.min(room, size + (isBackward ? -by : by)))}px`);
    root.style.setProperty(name, recall(name, ""));
  };
  root.style.setProperty(name, recall(name, ""));
  Object.assign(bar, { tabIndex: 0, role: "separator", ariaOrientation: isAcross ? "vertical" : "horizontal" });
  bar.addEventListener("pointerdown", (event) => (event.preventDefault(), bar.setPointerCapture(event.pointerId)));
  bar.addEventListener("pointermove", (event) => {
    const { x, y } = bar.getBoundingClientRect();
    if (bar.hasPointerCapture(event.pointerId)) resize(isAcross ? event.x - x : event.y - y);
  });
  bar.addEventListener("keydown", (event) => {
    const by = { ArrowLeft: -30, ArrowUp: -30, ArrowRight: 30, ArrowDown: 30 }[event.key];
    if (by) resize(by);
  });
}

/** @param {HTMLElement} pane */
function addEnlarger(pane) {
  const toggle = () => (button.ariaPressed = String(pane.classList.toggle("enlarged")));
  const button = link("", "Fill the window with this pane, or go back", toggle, "quiet enlarge");
  Object.assign(button, { ariaLabel: `Enlarge: ${pane.ariaLabel}`, ariaPressed: "false" });
  pane.querySelector(".bar")?.append(button);
  const restore = () => pane.matches(".enlarged") && toggle();
  addEventListener("keydown", (event) => event.key === "Escape" && !closest(event, "dialog, input") && restore());
  addEventListener("focusin", (event) => [null, pane].includes(closest(event, "section")) || restore());
  if (!pane.querySelector("#tabs")) onChange(["tab"], restore);
}

function startTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    root.dataset.theme = recall("theme", system.matches ? "dark" : "light");
    update({ theme: root.dataset.theme });
  };
  system.addEventListener("change", apply);
  element("theme").addEventListener(
    "click",
    () => (remember("theme", job.theme === "dark" ? "light" : "dark"), apply()),
  );
  apply();
}

export function startLayout() {
  startTheme();
  startTabs();
  document.querySelectorAll(".splitter").forEach((bar) => startSplitter(/** @type {HTMLElement} */ (bar)));
  ["ranks", "stacks", "source", "bottom", "variables"].forEach((name) => addEnlarger(element(`${name}-pane`)));
  update({ tab: recall("tab", "output") });
}
