// Each kind of breakpoint, and those that commands make.
"use strict";

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

const { editorTest } = require("./client");
const { program } = require("../setup");

const ring = () => program("ring.c", "mpicc.mpich");
const shapes = () => program("editor/shapes.cpp", "g++");
const launchRing = (editor, settings) => editor.open("launch", { program: ring().path, ranks: 4 }, settings);

editorTest("a breakpoint that cannot be set says why, and spoils no other", async (editor) => {
  await launchRing(editor);
  const breakpoints = [
    [{ line: ring().line("relay") - 2 }, true],
    [{ line: 9999 }, /no code at or after line 9999/],
    [{ line: -1 }, /no line -1/],
    [{ line: 9, condition: "token >" }, /column 8 of token >/],
    [{ line: 9, condition: "[7] 1" }, /no members/],
    [{ line: 9, condition: "[odd] 1" }, /no set called odd/],
    [{ line: 9, hitCondition: ">= 2" }, /every nth hit/],
    [{ line: 9, logMessage: "{token" }, /not closed/],
  ];
  const reply = await editor.ask("setBreakpoints", {
    source: { path: ring().source },
    breakpoints: breakpoints.map((it) => it[0]),
  });
  assert.deepEqual([reply.breakpoints[0].verified, reply.breakpoints[0].line], [true, ring().line("relay")]);
  breakpoints.slice(1).forEach(([, why], index) => assert.match(reply.breakpoints[index + 1].message, why));
  assert.equal(reply.breakpoints.filter((it) => it.verified).length, 1);
  assert.match((await editor.breakAt(shapes(), "ready"))[0].message, /has no source file/);
  assert.equal((await editor.type(undefined, "actions")).split("\n").length, 1);
});

editorTest("a condition may start with a set, and an unchanged breakpoint keeps its actionpoint", async (editor) => {
  await launchRing(editor);
  const wanted = { at: "call_weigh", condition: "[1:2] lap == 1 && rank != 1" };
  const [{ id }] = await editor.breakAt(ring(), wanted, "done");
  assert.equal((await editor.breakAt(ring(), wanted))[0].id, id);
  await editor.ask("configurationDone");
  const stop = await editor.event("stopped");
  assert.deepEqual(
    [stop.hitBreakpointIds, (await editor.values(await editor.frame(stop.threadId))).token],
    [[id], "13"],
  );
  await editor.ask("continue", stop);
  await editor.event("terminated");
});

editorTest("a hit count counts over all ranks, and a log point does not stop", async (editor) => {
  await launchRing(editor);
  await editor.ask("setFunctionBreakpoints", { breakpoints: [{ name: "weigh", hitCondition: "7" }] });
  await editor.breakAt(ring(), { at: "allreduce", logMessage: 'parity {parity} of "{size}", 100%' });
  await editor.ask("configurationDone");
  const stop = await editor.event("stopped");
  assert.deepEqual(
    [stop.reason, stop.text],
    ["function breakpoint", `[2] breakpoint 0 in weigh at ring.c:${ring().line("weigh")}`],
  );
  await editor.ask("continue", stop);
  await editor.event("terminated");
  assert.match(editor.output("console"), /\[[13,]+\] parity 1 of "4", 100%\n/);
});

editorTest("a data breakpoint stops the members of a class", async (editor) => {
  const frame = await editor.runTo(shapes(), "ready");
  const odd = await editor.child(frame, "own", "[1,3]");
  const { dataId, description } = await editor.ask("dataBreakpointInfo", { ...odd, name: "y" });
  assert.equal(description, "[1,3] own.y");
  assert.equal((await editor.ask("dataBreakpointInfo", { name: "rank + 1", frameId: frame.id })).dataId, null);
  const { breakpoints } = await editor.ask("setDataBreakpoints", {
    breakpoints: [{ dataId, accessType: "write" }, { dataId: "junk" }],
  });
  assert.deepEqual(
    breakpoints.map((it) => it.verified),
    [true, false],
  );
  await editor.ask("continue", frame);
  const stop = await editor.event("stopped");
  assert.deepEqual([stop.reason, stop.hitBreakpointIds], ["data breakpoint", [breakpoints[0].id]]);
  assert.match(stop.text, /own\.y: 7 -> 8/);
  await editor.rows(/^\[1,3\] main/);
});

for (const clientID of ["vscode", "other"]) {
  editorTest(`the editor ${clientID} hears of what commands do to breakpoints`, async (editor) => {
    await editor.open("launch", { program: shapes().path, stopOnEntry: true }, { clientID });
    const [own] = await editor.breakAt(shapes(), "ready");
    await editor.ask("configurationDone");
    assert.equal((await editor.event("stopped")).reason, "entry");
    await editor.type(undefined, `break shapes.cpp:${shapes().line("after")}; disable 0`);
    const { breakpoint } = await editor.event("breakpoint", (it) => it.reason === "new");
    assert.deepEqual([breakpoint.source.path, breakpoint.line], [shapes().source, shapes().line("after")]);
    assert.equal((await editor.event("breakpoint", (it) => it.reason === "changed")).breakpoint.verified, false);
    await editor.type(undefined, "delete 0");
    assert.equal((await editor.event("breakpoint", (it) => it.reason === "removed")).breakpoint.id, own.id);
    await editor.breakAt(shapes());
    assert.equal(/shapes/.test(await editor.type(undefined, "actions")), clientID === "other");
  });
}

editorTest("sources are matched through links and after a move, and lines may start at 0", async (editor) => {
  const [built, moved, link] = ["built here", "moved", "link"].map((name) => path.join(editor.place.cwd, name));
  fs.mkdirSync(built);
  fs.copyFileSync(shapes().source, path.join(built, "shapes.cpp"));
  execFileSync("g++", ["-g", "shapes.cpp", "-o", "../app"], { cwd: built });
  fs.renameSync(built, moved);
  fs.symlinkSync(moved, link);
  await editor.open("launch", { program: "./app" }, { linesStartAt1: false, columnsStartAt1: false });
  const source = path.join(link, "shapes.cpp");
  await editor.ask("setBreakpoints", { source: { path: source }, breakpoints: [{ line: shapes().line("ready") - 1 }] });
  await editor.ask("configurationDone");
  const stop = await editor.event("stopped");
  const frame = await editor.frame(stop.threadId);
  assert.deepEqual([frame.source.path, frame.line, frame.column], [source, shapes().line("ready") - 1, 0]);
  assert.ok(stop.text.endsWith(`shapes.cpp:${shapes().line("ready")}`));
});

editorTest("a breakpoint in another program's file of the same name is not set", async (editor) => {
  const namesake = path.join(editor.place.cwd, "ring.c");
  fs.writeFileSync(namesake, "int main(void) {\n  return 0;\n}\n");
  await launchRing(editor);
  const { breakpoints } = await editor.ask("setBreakpoints", {
    source: { path: namesake },
    breakpoints: [{ line: 2 }],
  });
  assert.match(breakpoints[0].message, /has no source file/);
});
