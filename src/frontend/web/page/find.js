// Finds a file or a function by its name.

import { read } from "./connection.js";
import { element, hint, html, openDialog, replace } from "./dom.js";
import { latest, messageOf, showPlace, toast } from "./job.js";
import { goToLine } from "./source.js";

/** @param {string} name */
async function showFunction(name) {
  const place = await read("locate", { function: name });
  if (!place) throw new Error(`${name} has no line information`);
  showPlace(place);
}

export function openFinder() {
  const placeholder = "part of a file's name, the start of a function's, or a line's number";
  const input = html("input", { placeholder, "aria-label": "Name", spellcheck: "false" });
  const list = html("div", { class: "found", role: "listbox" });
  const dialog = openDialog("Find", input, list);
  /** @param {string} kind @param {string} name @param {string} detail @param {() => unknown} show */
  const option = (kind, name, detail, show) => {
    const onclick = async () => {
      dialog.close();
      element("source").focus();
      await Promise.resolve(show()).catch((error) => toast(messageOf(error), true));
    };
    const texts = [
      html("span", { class: "kind" }, kind),
      html("b", {}, name),
      html("span", { class: "text soft" }, detail),
    ];
    return html("div", { class: "item", role: "option", onclick }, ...texts);
  };
  const options = () => [...list.querySelectorAll("[role=option]")].map((it) => /** @type {HTMLElement} */ (it));
  const choose = (/** @type {number} */ index) => {
    options().forEach((it, at) => it.setAttribute("aria-selected", String(at === index)));
    options()[index]?.scrollIntoView({ block: "nearest" });
  };
  const search = latest(
    async (signal) => {
      const [, text, digits] = /^(.*?)(?:(?:^|:)(\d+))?$/s.exec(input.value.trim()) ?? [];
      const line = Math.min(Number(digits ?? 1), 2 ** 31);
      const { files, functions } =
        text || !digits ? await read("find", { text }, signal) : { files: [], functions: [] };
      replace(
        list,
        !text && digits && option("line", digits, "of this file", () => goToLine(line)),
        ...functions.map((it) => option("function", it.text, "", () => showFunction(it.name))),
        ...files.map((it) => option("file", it.text.split("/").pop() ?? "", it.text, () => showPlace({ ...it, line }))),
      );
      if (options().length === 0) replace(list, hint("The program has nothing by that name."));
      choose(0);
    },
    (message) => replace(list, hint(message)),
  );
  let searched = search();
  input.addEventListener("input", () => (searched = search()));
  input.addEventListener("keydown", async (event) => {
    const by = { ArrowUp: -1, ArrowDown: 1, Enter: 0 }[event.key];
    if (by === undefined) return;
    event.preventDefault();
    await searched;
    const [all, at] = [options(), options().findIndex((it) => it.ariaSelected === "true")];
    if (by) choose((at + by + all.length) % all.length);
    else all[at]?.click();
  });
}
