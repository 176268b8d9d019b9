// The list of breakpoints, barriers and watchpoints, and the dialog that adds or changes one.

import { perform, read } from "./connection.js";
import { element, field, hint, html, keepKeyboard, link, onSubmit, openDialog, plural, replace } from "./dom.js";
import { act, job, latest, messageOf, onChange, showPlace, toast, update } from "./job.js";
import { hasAnyOf, membership } from "./sets.js";

/** In milliseconds. Hits that stop nothing bring no event. */
const RECOUNT = 2000;

const KINDS = {
  breakpoint: "Breakpoint",
  barrier: "Barrier: hold each rank until all have come",
  threadBarrier: "Barrier for threads: hold each thread",
  watchpoint: "Watchpoint: stop when a variable changes",
};

/** Those of the focus that are at a line, or were asked for there. @param {Place} place */
function allAt({ path, line }) {
  const isThere = (/** @type {Actionpoint} */ it) =>
    it.places.some((own) => own.path === path && [own.line, it.askedLine].includes(line));
  const focus = membership(job.focus.set);
  return job.actionpointList.filter((it) => isThere(it) && hasAnyOf(it.set, focus));
}

/** @param {Place} place @param {string} kind */
export function toggleActionpoint(place, kind) {
  const [there] = allAt(place);
  return there ? act("deleteActionpoint", { id: there.id }) : act("addActionpoint", { kind, target: place });
}

/** @param {string} label @param {HTMLElement} control */
const labelled = (label, control) => html("label", {}, html("span", {}, label), control);

/** @param {string} value @param {string} placeholder */
const textField = (value, placeholder) => html("input", { value, placeholder, spellcheck: "false" });

/**
 * It stays open if `submit` fails, so that nothing typed is lost.
 * @param {string} title
 * @param {HTMLElement[]} rows
 * @param {string} verb
 * @param {() => Promise<string | null>} submit
 */
function openForm(title, rows, verb, submit) {
  const complaint = html("p", { class: "complaint", role: "alert" });
  const cancel = link("Cancel", "", () => dialog.close(), "");
  const form = html(
    "form",
    {},
    ...rows,
    complaint,
    html("div", { class: "buttons" }, cancel, html("button", { class: "main" }, verb)),
  );
  const dialog = openDialog(title, form);
  onSubmit(form, () =>
    submit().then(
      (remark) => (dialog.close(), remark && toast(remark)),
      (error) => (complaint.textContent = `Error: ${messageOf(error)}`),
    ),
  );
}

/** @param {Actionpoint} it */
function editCondition({ id, kind, text, condition }) {
  const input = textField(condition ?? "", "none");
  openForm(`${kind} ${id} at ${text}`, [labelled("Condition", input)], "Change", () =>
    perform("setCondition", { id, condition: input.value }),
  );
}

/** `target` is a line, or the text that the dialog starts with. @param {Place | string} target */
export function editActionpoint(target, firstKind = "breakpoint") {
  const there = typeof target === "string" ? undefined : allAt(target).find((it) => it.takesCondition);
  if (there) return editCondition(there);
  const isTyped = typeof target === "string";
  const kinds = Object.entries(KINDS).filter(([value]) => isTyped || value !== "watchpoint");
  const kind = html(
    "select",
    {},
    ...kinds.map(([value, text]) => html("option", { value, selected: value === firstKind }, text)),
  );
  const where = textField(isTyped ? target : target.text, "a function, file:line, or a watchpoint's variable");
  const [condition, set] = [textField("", "none"), textField("", `the focus, ${job.focus.text}`)];
  const stopsAll = html("input", { type: "checkbox" });
  where.disabled = !isTyped;
  (isTyped ? where : condition).autofocus = true;
  const rows = [labelled("Kind", kind), labelled("At", where), labelled("Condition", condition), labelled("For", set)];
  openForm(
    "Add an actionpoint",
    [...rows, html("label", { class: "check" }, stopsAll, "Stop all other ranks too")],
    "Add",
    () =>
      perform("addActionpoint", {
        ...{ kind: kind.value, target: isTyped ? where.value : target },
        ...{ condition: condition.value, set: set.value, stopsAll: stopsAll.checked },
      }),
  );
}

/** @param {Actionpoint} it */
function row(it) {
  const { id, kind } = it;
  const onchange = () => act("enableActionpoint", { id, isEnabled: !it.isEnabled });
  return html(
    "li",
    { class: "item" },
    html("input", { type: "checkbox", checked: it.isEnabled, "aria-label": `${kind} ${id} is enabled`, onchange }),
    html("span", { class: "kind" }, `${id} ${kind.replace("point", "")}`),
    link(it.text, "Show this line", () => showPlace(it.places[0] ?? null), "place"),
    html("span", { class: "text soft", title: it.notes }, it.notes),
    html("span", { class: "soft" }, it.hits > 0 && plural(it.hits, "hit")),
    it.takesCondition && link("if", `Change the condition of ${kind} ${id}`, () => editCondition(it), "quiet"),
    link("✕", `Delete ${kind} ${id}`, () => act("deleteActionpoint", { id }), "quiet"),
  );
}

export function startActionpoints() {
  const list = element("actionpoints");
  const refresh = latest(
    async (signal) => {
      const { listed, leftOut } = await read("actionpoints", {}, signal);
      const remark =
        leftOut > 0 ? `${leftOut} more; actions lists them all.` : "Click a line's number for a breakpoint.";
      const last = (leftOut > 0 || listed.length === 0) && html("li", {}, hint(remark));
      keepKeyboard(list, () => replace(list, ...listed.map(row), last));
      update({ actionpointList: listed });
    },
    (message) => replace(list, html("li", {}, hint(message))),
  );
  const trap = field("trap-nan");
  onChange(["actionpoints", "stops", "runs", "programs", "isLive"], refresh);
  const isCounting = () => job.actionpointList.length > 0 && job.states.some((it) => it.name === "running");
  const recount = async () => {
    if (isCounting() && !document.hidden && !list.matches(":hover")) await refresh();
    setTimeout(recount, RECOUNT);
  };
  recount();
  onChange(["trapsNan"], () => (trap.checked = job.trapsNan));
  trap.addEventListener(
    "change",
    async () => (await act("trapNan", { isOn: trap.checked })) || (trap.checked = job.trapsNan),
  );
  element("add-actionpoint").addEventListener("click", () => editActionpoint(""));
}
