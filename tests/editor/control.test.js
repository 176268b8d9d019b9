// Rows, running and stepping, and stops that are exceptions.
"use strict";

const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { test } = require("node:test");

const { editorTest, schemaFault } = require("./client");
const { HPD, descendants, eventually, fromProc, program, stateOf } = require("../setup");

const ring = (mpi = "mpich") => program("ring.c", `mpicc.${mpi}`);
const faults = () => program("faults.c", "mpicc.mpich");
const at = (set, name, source, marker) => new RegExp(`^\\[${set}\\] ${name} \\w+\\.\\w+:${source.line(marker)}$`);

test("the schema refuses a message that breaks it", () => {
  const stopped = (body) => schemaFault({ seq: 1, type: "event", event: "stopped", body });
  assert.equal(stopped({ reason: "step" }), undefined);
  assert.match(stopped({ reason: "step", threadId: null }), /threadId must be integer/);
});

editorTest("the test client's own way to a breakpoint works", async (editor) => {
  await editor.hitBreakpoint(
    { program: ring().path, ranks: 4 },
    { path: ring().source, line: ring().line("allreduce") },
  );
  await editor.rows(at("0:3", "main", ring(), "allreduce"));
});

for (const mpi of ["mpich", "openmpi"]) {
  editorTest(`a row steps as one, and splits where its ranks part, under ${mpi}`, async (editor) => {
    const source = ring(mpi);
    const { threadId } = await editor.runTo(source, "allreduce");
    await editor.ask("next", { threadId });
    assert.deepEqual(await editor.rows(at("0:3", "main", source, "laps")), [threadId]);
    assert.equal((await editor.event("stopped")).reason, "step");
    await editor.breakAt(source, "done");
    assert.deepEqual(await editor.ask("continue", { threadId }), { allThreadsContinued: true });
    await editor.rows(at("0:3", "main", source, "done"));
    await editor.ask("next", { threadId });
    const [first] = await editor.rows(/^\[0\] main/, /^\[1:3\] main/);
    await editor.ask("continue", { threadId: first });
    assert.deepEqual(await editor.event("exited"), { exitCode: 0 });
    await editor.event("terminated");
    assert.equal(editor.output("stdout"), "0| token=30 odd=2\n");
    const order = editor.messages.map((it) => (it.event === "output" ? it.body.category : it.event));
    assert.ok(order.indexOf("stdout") < order.indexOf("exited"));
  });
}

editorTest("ranks that run are one row, and only a stopped one has a stack", async (editor) => {
  await editor.open("launch", { program: ring().path, ranks: 4 });
  await editor.breakAt(ring(), { at: "weigh", condition: "[2]" });
  await editor.ask("configurationDone");
  const stop = await editor.event("stopped");
  const [running, stopped] = await editor.rows(/^\[0:1,3\] running$/, at("2", "weigh", ring(), "weigh"));
  assert.deepEqual([stop.threadId, stop.allThreadsStopped, stop.reason], [stopped, false, "breakpoint"]);
  await editor.refuses("stackTrace", { threadId: running }, /\[0:1,3\] is running/);
  await editor.refuses("next", { threadId: running }, /is running/);
  await editor.event("output", (it) => /waiting: \[0:1,3\] cannot proceed while rank 2 is stopped/.test(it.output));
  const frame = await editor.frame(stopped);
  await editor.ask("pause", { threadId: stopped });
  assert.equal((await editor.event("stopped")).allThreadsStopped, true);
  await editor.rows(/^\[0\] relay/, /^\[1,3\] relay/, /^\[2\] weigh/);
  assert.equal((await editor.values(frame)).token, "3", "a row that has not moved keeps its handles");
  const names = (await editor.ask("stackTrace", { threadId: running, startFrame: 0, levels: 2 })).stackFrames.map(
    (it) => it.name,
  );
  assert.deepEqual(names, ["MPI_Recv", "relay"]);
  await editor.ask("stepOut", { threadId: stopped });
  assert.match((await editor.event("stopped")).text, /weigh returned 6/);
  await editor.refuses("variables", frame, /no variable with that number/);
  await editor.refuses("scopes", { frameId: frame.id }, /no frame with that number/);
  assert.deepEqual(await editor.ask("continue", { threadId: running, singleThread: true }), {
    allThreadsContinued: false,
  });
  await editor.rows(/^\[0\] running$/, /^\[1,3\] relay/, /^\[2\] relay/);
  await editor.ask("pause", { threadId: running, singleThread: true });
  await editor.rows(/^\[0\] relay/, /^\[1,3\] relay/, /^\[2\] relay/);
});

editorTest("a step that can never finish is halted and explained", async (editor) => {
  await editor.open("launch", { program: ring().path, ranks: 4 });
  await editor.breakAt(ring(), { at: "allreduce", condition: "[0]" }, { at: "allreduce", condition: "[1:3]" });
  await editor.ask("configurationDone");
  const [threadId] = await editor.rows(at("0:3", "main", ring(), "allreduce"));
  await editor.type(undefined, "focus [0]");
  await editor.rows(/^\[0\] main/);
  editor.forgetEvents();
  await editor.ask("next", { threadId });
  assert.match((await editor.event("stopped")).description, /waiting: rank 0 cannot proceed while \[1:3\] are stopped/);
});

editorTest("stepping goes into a call, and by instructions", async (editor) => {
  const shapes = program("editor/shapes.cpp", "g++");
  const { threadId, instructionPointerReference } = await editor.runTo(shapes, "ready", { ranks: 2 });
  await editor.ask("stepIn", { threadId, granularity: "instruction" });
  await editor.event("stopped");
  const moved = await editor.frame(threadId);
  assert.ok(moved.instructionPointerReference > instructionPointerReference && moved.line === shapes.line("ready"));
  await editor.ask("stepIn", { threadId });
  await editor.event("stopped");
  await editor.type(await editor.frame(threadId, 1), "where");
  await editor.ask("next", { threadId });
  await editor.event("stopped");
  assert.equal(
    (await editor.frame(threadId)).line,
    shapes.line("inner"),
    "a step is in the top frame, whichever was chosen",
  );
});

editorTest("threads at one place are a row across processes", async (editor) => {
  const team = program("team.c", "gcc");
  await editor.open("launch", { program: team.path, ranks: 2 });
  await editor.ask("configurationDone");
  const [threadId] = await editor.rows(/^\[0:1\] running$/);
  await eventually("both have made their threads", () => editor.output().split("resting").length === 3);
  const ranks = descendants(editor.adapter.pid).filter((pid) => fromProc(pid, "comm") === "team");
  const threads = ranks.flatMap((pid) => fs.readdirSync(`/proc/${pid}/task`));
  await eventually("all threads rest", () => threads.every((tid) => stateOf(tid) === "S"));
  await editor.ask("pause", { threadId });
  assert.equal((await editor.event("stopped")).reason, "pause");
  await editor.rows(/^\[0:1\.0\] rest team/, /^\[0\.1:3,1\.1:3\] rest team/);
});

editorTest("a deadlock is a stop at the rank to look at first, with its explanation", async (editor) => {
  await editor.open("launch", { program: faults().path, ranks: 4, args: ["tag"] });
  await editor.ask("configurationDone");
  const stop = await editor.event("stopped");
  assert.deepEqual([stop.reason, stop.description], ["exception", "deadlock: no rank can proceed"]);
  assert.equal((await editor.frame(stop.threadId)).line, faults().line("tag_recv"));
  for (const threadId of await editor.rows(/^\[0:2\]/, /^\[3\]/)) {
    const { exceptionId, description } = await editor.ask("exceptionInfo", { threadId });
    assert.equal(exceptionId, "deadlock");
    assert.match(description, /tag 8.*tag 7/);
  }
  editor.forgetEvents();
  await editor.type(undefined, "cont");
  assert.equal((await editor.event("stopped")).reason, "exception", "also when a command has waited for it");
});

editorTest("a crash is a stop at its line, even outside the focus", async (editor) => {
  await editor.open("launch", { program: faults().path, ranks: 4, args: "segv" });
  await editor.ask("configurationDone");
  const stop = await editor.event("stopped", (it) => it.reason === "exception");
  assert.match(stop.description, /^\[2\] SIGSEGV .* in scribble/);
  assert.deepEqual(await editor.values(await editor.frame(stop.threadId)), { depth: "41" });
  assert.equal((await editor.ask("exceptionInfo", stop)).exceptionId, "SIGSEGV");
  await editor.type(undefined, "focus [0]");
  await editor.rows(/^\[0\] (?!running)/);
  editor.forgetEvents();
  await editor.ask("restart");
  assert.match((await editor.event("stopped")).text, /^\[2\] SIGSEGV/);
});

editorTest("the filter fpe stops where a NaN is made", async (editor) => {
  await editor.open("launch", { program: faults().path, ranks: 4, args: ["nan"] });
  const { breakpoints } = await editor.ask("setExceptionBreakpoints", { filters: ["fpe", "other"] });
  assert.deepEqual(
    breakpoints.map((it) => it.verified),
    [true, false],
  );
  await editor.ask("configurationDone");
  const stop = await editor.event("stopped", (it) => it.reason === "exception");
  assert.equal((await editor.frame(stop.threadId)).line, faults().line("nan"));
});

editorTest("the filter throw stops at a throw, and the exit code is that of the rank that failed", async (editor) => {
  const shapes = program("editor/shapes.cpp", "g++");
  await editor.open("launch", { program: shapes.path, ranks: 2 });
  await editor.ask("setExceptionBreakpoints", { filters: ["throw"] });
  await editor.ask("configurationDone");
  const [threadId] = await editor.rows(at("0:1", "main", shapes, "throw"));
  assert.equal((await editor.event("stopped")).reason, "exception");
  assert.match((await editor.ask("exceptionInfo", { threadId })).description, /runtime_error.*on purpose/);
  await editor.ask("continue", { threadId });
  assert.deepEqual(await editor.event("exited"), { exitCode: 3 });
});

for (const [setting, example, text] of [
  ["memory", "ghost_cells.c", /ghost_cells\.c:\d+: error: .*\[overflow\]/],
  ["strict", "early_read.c", /early_read\.c:\d+: error: /],
]) {
  editorTest(`a finding of ${setting} is a stop at its line`, async (editor) => {
    await editor.open("launch", {
      program: program(`../../examples/${example}`, "mpicc.mpich").path,
      ranks: 4,
      [setting]: true,
    });
    await editor.ask("configurationDone");
    const stop = await editor.event("stopped", (it) => it.reason === "exception");
    const { description } = await editor.ask("exceptionInfo", stop);
    assert.match(description, text);
    assert.ok(description.startsWith(`${example}:${(await editor.frame(stop.threadId)).line}:`), description);
  });
}

editorTest("when the focus hides the selected row, the editor is turned to another", async (editor) => {
  const frame = await editor.runTo(ring(), "done");
  await editor.ask("next", frame);
  const [first, others] = await editor.rows(/^\[0\] main/, /^\[1:3\] main/);
  await editor.frame(first);
  editor.forgetEvents();
  await editor.type(undefined, "focus [2]");
  const { threadId, preserveFocusHint } = await editor.event("stopped");
  assert.deepEqual([threadId, preserveFocusHint], [others, false]);
});

editorTest("every thread of a row takes its step", async (editor) => {
  const team = program("editor/team.c", "gcc -fopenmp");
  await editor.open("launch", { program: team.path, ranks: 2, stopOnEntry: true });
  await editor.ask("configurationDone");
  await editor.rows(/^\[0:1\] main/);
  await editor.type(undefined, `barrier team.c:${team.line("first")} -threads; cont`);
  const [threadId] = await editor.rows(new RegExp(`^\\[0:1\\] .*:${team.line("first")}$`));
  await editor.ask("next", { threadId });
  await editor.rows(new RegExp(`^\\[0:1\\] .*:${team.line("second")}$`));
  assert.equal((await editor.values(await editor.frame(threadId))).mine, "[0:1.0] 1 | [0:1.1] 11 | [0:1.2] 21");
});

editorTest("a held rank is not told as a new hit", async (editor) => {
  const frame = await editor.runTo(program("editor/shapes.cpp", "g++"), "ready", { ranks: 2 });
  await editor.type(frame, "[1] hold");
  await editor.ask("continue", frame);
  const { reason, hitBreakpointIds, text } = await editor.event("stopped");
  assert.deepEqual([reason, hitBreakpointIds], ["pause", undefined]);
  assert.match(text, /^\[1\] main .*, held$/);
  const [threadId] = await editor.rows(/^\[1\] main/);
  await editor.refuses("continue", { threadId }, /\[1\] is held/);
});

editorTest("the exit code is that of the rank that gave up, not of those that its launcher killed", async (editor) => {
  await editor.open("launch", { program: program("deserter.c", "mpicc.mpich").path, ranks: 4 });
  await editor.ask("configurationDone");
  assert.deepEqual(await editor.event("exited"), { exitCode: 3 });
});

editorTest("a replay goes back to the last breakpoint, from a crash and from a hit", async (editor) => {
  const cases = program("replay/cases.c", "mpicc.mpich");
  spawnSync(HPD, ["record", "-o", "run", "-n", 4, cases.path, "crash"], editor.place);
  const turnOf = async (row) =>
    (await editor.ask("evaluate", { frameId: (await editor.frame(row)).id, expression: "n" })).result;
  await editor.open("attach", { replay: "run" });
  assert.equal((await editor.event("capabilities")).capabilities.supportsStepBack, true);
  await editor.ask("configurationDone");
  let { threadId } = await editor.event("stopped", (it) => it.reason === "exception");
  await editor.breakAt(cases, "clear");
  await editor.refuses("stepBack", { threadId }, /use Reverse Continue/);
  for (const turn of ["20", "19"]) {
    editor.forgetEvents();
    await editor.ask("reverseContinue", { threadId });
    ({ threadId } = await editor.event("stopped", (it) => it.reason === "breakpoint"));
    assert.equal(await turnOf(threadId), turn);
  }
  editor.forgetEvents();
  await editor.type(await editor.frame(threadId), "[0] rc");
  ({ threadId } = await editor.event("stopped", (it) => it.reason === "breakpoint"));
  assert.equal(await turnOf(threadId), "18");
});
