// Builds elements. A string only ever becomes text.

/** @typedef {Node | string | null | false | undefined} Child */

/**
 * A name in `settings` that starts with "on" is a listener, and any other an attribute. False and null leave it out.
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, unknown>} settings
 * @param {Child[]} children
 */
function fill(element, settings, children) {
  for (const [name, value] of Object.entries(settings)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, unknown>} settings
 * @param {Child[]} children
 */
export const html = (tag, settings = {}, ...children) => fill(document.createElement(tag), settings, children);

/**
 * @param {string} tag
 * @param {Record<string, unknown>} settings
 * @param {Child[]} children
 */
export const svg = (tag, settings = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), settings, children);

/** @param {Element} parent @param {Child[]} children */
export function replace(parent, ...children) {
  parent.replaceChildren();
  fill(parent, {}, children);
}

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** For an input or a select. @param {string} id */
export const field = (id) => /** @type {HTMLInputElement} */ (element(id));

/** @param {string} text */
export const hint = (text) => html("p", { class: "hint" }, text);

/** @param {number} count @param {string} noun */
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @param {Event} event @param {string} selector */
export const closest = (event, selector) =>
  /** @type {HTMLElement | null} */ (/** @type {Element} */ (event.target).closest(selector));

/**
 * Its click does not reach the row that it is in.
 * @param {Child} label
 * @param {string} title
 * @param {() => unknown} act
 */
export function link(label, title, act, style = "link") {
  const onclick = (/** @type {Event} */ event) => {
    event.stopPropagation();
    act();
  };
  return html("button", { type: "button", class: style, title, onclick }, label);
}

/** @param {HTMLElement} form @param {() => unknown} act */
export function onSubmit(form, act) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
}

/**
 * Swaps the rows of a tree, and keeps the keyboard on the one with the same `data-key`.
 * @param {HTMLElement} tree
 * @param {Child[]} rows
 */
export function replaceRows(tree, rows) {
  const active = tree.contains(document.activeElement) ? document.activeElement?.closest("[data-key]") : null;
  replace(tree, ...rows);
  const all = [...tree.querySelectorAll("[data-key]")].map((row) => /** @type {HTMLElement} */ (row));
  const same = all.find((row) => row.dataset.key === active?.getAttribute("data-key"));
  const entry = same ?? all[0];
  if (entry) entry.tabIndex = 0;
  if (active) entry?.focus({ preventScroll: true });
}

/**
 * Draws the controls in `parent` anew, and keeps the keyboard on the one in the same position.
 * @param {HTMLElement} parent
 * @param {() => void} draw
 */
export function keepKeyboard(parent, draw) {
  const controls = () => [...parent.querySelectorAll("input, button")].map((it) => /** @type {HTMLElement} */ (it));
  const at = controls().findIndex((it) => it === document.activeElement);
  draw();
  controls()[at]?.focus();
}

/** Up and down then move among the rows of `list`, and Enter clicks one. @param {HTMLElement} list */
export function walkWithArrows(list) {
  list.addEventListener("keydown", (event) => {
    const rows = [...list.querySelectorAll("[data-key]")].map((row) => /** @type {HTMLElement} */ (row));
    const at = rows.indexOf(/** @type {HTMLElement} */ (event.target));
    const to = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: rows.length - 1, Enter: at }[event.key];
    if (at < 0 || to === undefined) return;
    event.preventDefault();
    if (event.key === "Enter") rows[at].click();
    else rows[to]?.focus();
  });
}

/**
 * A modal dialog, which goes when it is closed.
 * @param {string} title
 * @param {Child[]} children
 */
export function openDialog(title, ...children) {
  const dialog = html(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    html("h2", {}, title),
    ...children,
  );
  dialog.addEventListener("mousedown", (event) => {
    const box = dialog.getBoundingClientRect();
    const isInside = event.x >= box.left && event.x <= box.right && event.y >= box.top && event.y <= box.bottom;
    if (event.target === dialog && !isInside) dialog.close();
  });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/**
 * Shows it near a point of the window, and with no children hides it.
 * @param {{x: number, y: number}} at
 * @param {Child[]} children
 */
export function showTip(at = { x: 0, y: 0 }, ...children) {
  const tip = element("tip");
  replace(tip, ...children);
  tip.hidden = !tip.hasChildNodes();
  if (tip.hidden) return;
  const isLow = at.y + 18 + tip.offsetHeight > innerHeight;
  tip.style.left = `${Math.max(4, Math.min(at.x + 10, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${isLow ? at.y - 10 - tip.offsetHeight : at.y + 18}px`;
}

/** Gives a function that has `draw` run once before the next frame. @param {() => void} draw */
export function beforeFrame(draw) {
  let isDue = false;
  return () => {
    if (isDue) return;
    isDue = true;
    requestAnimationFrame(() => {
      isDue = false;
      draw();
    });
  };
}

/** @typedef {{left: number, top: number, right: number, bottom: number}} Box */

/**
 * Calls `act` with the box that the pointer has been dragged over, in CSS pixels of `surface`. A click has no size.
 * @param {HTMLElement} surface
 * @param {(box: Box, event: PointerEvent) => void} act
 */
export function onDrag(surface, act) {
  surface.addEventListener("pointerdown", (start) => {
    if (start.button !== 0) return;
    const [band, done] = [html("div", { class: "band" }), new AbortController()];
    const boxOf = (/** @type {PointerEvent} */ now) => {
      const end = Math.hypot(now.x - start.x, now.y - start.y) < 4 ? start : now;
      const [left, right] = [start.x, end.x].sort((a, b) => a - b);
      const [top, bottom] = [start.y, end.y].sort((a, b) => a - b);
      return { left, top, right, bottom };
    };
    const onMove = (/** @type {PointerEvent} */ now) => {
      const { left, top, right, bottom } = boxOf(now);
      band.style.inset = `${top}px ${innerWidth - right}px ${innerHeight - bottom}px ${left}px`;
      document.body.append(band);
    };
    const onEnd = (/** @type {PointerEvent} */ now) => {
      const [{ left, top, right, bottom }, { x, y }] = [boxOf(now), surface.getBoundingClientRect()];
      done.abort();
      band.remove();
      const box = { left: left - x, top: top - y, right: right - x, bottom: bottom - y };
      if (now.type === "pointerup" && surface.isConnected) act(box, now);
    };
    addEventListener("pointermove", onMove, { signal: done.signal });
    addEventListener("pointerup", onEnd, { signal: done.signal });
    addEventListener("pointercancel", onEnd, { signal: done.signal });
  });
}

/**
 * What this tab has kept over a reload.
 * @template T
 * @param {string} name
 * @param {T} otherwise
 * @returns {T}
 */
export const recall = (name, otherwise) => JSON.parse(sessionStorage.getItem(name) ?? "null") ?? otherwise;

/** @param {string} name @param {unknown} value */
export const remember = (name, value) => sessionStorage.setItem(name, JSON.stringify(value));
