// hpd's commands, with history and completion. Every page of a job shows the same transcript.

import { read } from "./connection.js";
import { element, field, onSubmit, recall, remember } from "./dom.js";
import { act, job, onChange, toast } from "./job.js";
import { followLog } from "./log.js";

const [MAX_HISTORY, MAX_OFFERED] = [200, 40];

/** @param {HTMLInputElement} input */
async function complete(input) {
  const [typed, end] = [input.value, input.selectionStart ?? 0];
  // With no completion the line stays as it is.
  const found = await read("complete", { line: typed.slice(0, end) }).catch(() => null);
  if (!found?.candidates.length || input.value !== typed) return;
  const { before, candidates } = found;
  let common = candidates[0];
  while (!candidates.every((it) => it.startsWith(common))) common = common.slice(0, -1);
  if (before.length + common.length >= end) input.setRangeText(before + common, 0, end, "end");
  if (candidates.length > 1)
    toast(candidates.slice(0, MAX_OFFERED).join("  ") + (candidates.length > MAX_OFFERED ? " …" : ""));
}

export function startConsole() {
  const input = field("command");
  /** @type {string[]} */
  let history = recall("history", []);
  let at = history.length;
  const redraw = followLog(
    "transcript",
    element("transcript"),
    "Stops are listed here, and the replies to your commands.",
  );
  onChange(["focus"], () => (element("prompt").textContent = `${job.focus.text.slice(0, 40)}>`));
  onChange(["isConsoleBusy"], () => (element("interrupt").hidden = !job.isConsoleBusy));
  element("interrupt").addEventListener("click", () => act("interrupt", {}));
  onSubmit(element("command-form"), async () => {
    const line = input.value;
    if (!line.trim()) return;
    history = [...history.filter((it) => it !== line), line].slice(-MAX_HISTORY);
    remember("history", history);
    [input.value, at] = ["", history.length];
    redraw();
    if (!(await act("command", { line }))) input.value ||= line;
  });
  input.addEventListener("keydown", (event) => {
    const by = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (by) input.value = history[(at = Math.max(0, Math.min(at + by, history.length)))] ?? "";
    else if (event.key === "Tab" && !event.shiftKey && input.value) complete(input);
    else if (event.key === "Escape" && job.isConsoleBusy) act("interrupt", {});
    else return;
    event.preventDefault();
  });
}
