// Variables, expressions, the console, memory and disassembly.
"use strict";

const assert = require("node:assert/strict");

const { editorTest } = require("./client");
const { program } = require("../setup");

const shapes = () => program("editor/shapes.cpp", "g++");

/** Opens everything a few levels deep. Each part must read the same when it is evaluated by its name. */
async function checkNames(editor, frame, parent = frame, depth = 3) {
  let checked = 0;
  for (const part of (await editor.children(parent, parent.indexedVariables ? { start: 0, count: 3 } : {})).values()) {
    if (part.value.includes(" | ")) continue;
    if (part.evaluateName)
      assert.equal((await editor.evaluate(frame, part.evaluateName)).result, part.value, part.evaluateName);
    checked += part.evaluateName ? 1 : 0;
    checked += part.variablesReference && depth ? await checkNames(editor, frame, part, depth - 1) : 0;
  }
  return checked;
}

editorTest("a shared value shows once, and any other opens into its classes", async (editor) => {
  const frame = await editor.runTo(shapes(), "ready");
  const values = await editor.values(frame);
  assert.deepEqual([values.same, values.text], ["{x = 1, y = 2}", '"<b>hello</b>"']);
  assert.equal(values.own, "[0,2] {x = 0, y = 7} | [1,3] {x = 1, y = 7}");
  assert.deepEqual(await editor.values(frame), values, "what was read ahead is what is read on request");
  assert.deepEqual(await editor.values(await editor.child(frame, "own", "[1,3]")), { x: "1", y: "7" });
  const hover = await editor.evaluate(frame, "own.x", "hover");
  assert.deepEqual(
    [hover.result, hover.type, await editor.values(hover)],
    ["[0,2] 0 | [1,3] 1", "int", { "[0,2]": "0", "[1,3]": "1" }],
  );
  assert.match(
    (await editor.evaluate(frame, "matrix[rank][0]")).result,
    /^\[0\] 1 \| \[1\] 4 \| \[2\] <index 2 is outside/,
  );
  await editor.refuses(
    "evaluate",
    { expression: "nothing", frameId: frame.id, context: "hover" },
    /nothing called nothing/,
  );
});

editorTest("structures, containers and pointers of C++ open", async (editor) => {
  const frame = await editor.runTo(shapes(), "ready", { ranks: 1 });
  const inside = async (...names) => editor.values(await editor.child(frame, ...names));
  assert.deepEqual(await inside("matrix", "[1]"), { "[0]": "4", "[1]": "5", "[2]": "6" });
  assert.deepEqual(await inside("places", '["work"]'), { x: "5", y: "6" });
  assert.deepEqual(
    [await inside("chain"), await inside("both")],
    [
      { "[0]": "8", "[1]": "9" },
      { "[0]": "14", "[1]": "1.5" },
    ],
  );
  assert.deepEqual(
    [await inside("owned"), await inside("maybe", "value")],
    [
      { x: "10", y: "11" },
      { x: "12", y: "13" },
    ],
  );
  assert.deepEqual(await inside("base"), { "Base::shade": "1", kept: "2", shade: "3" });
  assert.equal((await inside("loop", "next", "next", "next")).value, "15");
  assert.equal((await editor.child(frame, "none")).variablesReference, 0);
  assert.equal((await editor.child(frame, "places")).type, "std::map<std::string, Point>");
  assert.ok((await checkNames(editor, frame)) > 50);
  assert.ok((await checkNames(editor, frame, await editor.evaluate(frame, "many[5:7]"))) === 3);
  await checkNames(editor, frame, await editor.evaluate(frame, "matrix[0:1][1:2]"));
});

editorTest("a long array opens in pages", async (editor) => {
  const frame = await editor.runTo(shapes(), "ready", { ranks: 2 });
  const many = await editor.child(frame, "many");
  assert.equal(many.indexedVariables, 100000);
  assert.deepEqual(await editor.values(many, { filter: "indexed", start: 99998, count: 100 }), {
    "[99998]": "299994",
    "[99999]": "299997",
  });
  assert.deepEqual(
    [await editor.values(many, { filter: "named" }), await editor.values(many, { start: 2 ** 40, count: 1 })],
    [{}, {}],
  );
  const all = await editor.children(many);
  assert.equal(all.size, 1001);
  assert.equal((await editor.values(all.get("more")))["[1000]"], "3000");
  assert.equal((await editor.children(many, { start: 0, count: 2 ** 31 })).size, 10001);
});

editorTest("many classes make a short line, and open in pages", async (editor) => {
  const frame = await editor.runTo(program("idle.c", "gcc"), "ready", { ranks: 150 });
  const rank = await editor.evaluate(frame, "rank");
  assert.match(rank.result, /^\[0\] 0 \| .* \| \[7\] 7 \| \.\.\. 142 more$/);
  assert.equal(rank.indexedVariables, 150);
  assert.deepEqual(await editor.values(rank, { filter: "indexed", start: 149, count: 50 }), { "[149]": "149" });
});

editorTest("values are set in all members, or in one class", async (editor) => {
  const frame = await editor.runTo(shapes(), "ready");
  const set = async (parent, name, value, page) => {
    await editor.children(parent, page);
    return (await editor.ask("setVariable", { variablesReference: parent.variablesReference, name, value })).value;
  };
  assert.equal(await set(await editor.child(frame, "same"), "x", "rank / 2"), "[0:1] 0 | [2:3] 1");
  assert.equal(await set(await editor.evaluate(frame, "own.x"), "[1,3]", "9"), "9");
  assert.equal(await set(await editor.child(frame, "many"), "[70000]", "-1", { start: 70000, count: 1 }), "-1");
  assert.equal(await set(await editor.child(frame, "places", '["work"]'), "y", "60"), "60");
  assert.equal(
    (await editor.ask("setExpression", { expression: "matrix[1][2]", value: "0.5", frameId: frame.id })).value,
    "0.5",
  );
  await assert.rejects(set(await editor.child(frame, "base"), "shade", "0"), /no expression names this part/);
  await assert.rejects(set(frame, "rank", '"text"'), /cannot assign/);
  await editor.ask("continue", frame);
  await editor.event("terminated");
  const lines = editor.output("stdout").trim().split("\n").sort();
  assert.deepEqual(
    lines,
    ["0| 0 0", "1| 0 9", "2| 1 0", "3| 1 9"].map((start) => `${start} -1 60 0.5 0`),
  );
});

editorTest("Fortran's arrays open by their own bounds, and can be set", async (editor) => {
  const frame = await editor.runTo(program("editor/grid.f90", "gfortran"), "ready", { ranks: 1 });
  const column = await editor.child(frame, "u", "(:,6)");
  assert.deepEqual(await editor.values(column), { "(0,6)": "6", "(1,6)": "16", "(2,6)": "26" });
  assert.ok((await checkNames(editor, frame)) > 20);
  for (const section of ["u(1:2,:)", "u(1,:)", "cells(:)%id", "cells(2:2)"])
    await checkNames(editor, frame, await editor.evaluate(frame, section));
  await editor.ask("setVariable", { variablesReference: column.variablesReference, name: "(2,6)", value: "7.5" });
  await editor.ask("continue", frame);
  await editor.event("terminated");
  assert.equal(editor.output("stdout"), "0|   7.5  3.5\n");
});

editorTest("Python's objects open", async (editor) => {
  const script = program("editor/objects.py");
  const frame = await editor.runTo(script, "ready", { ranks: 2, program: "/usr/bin/python3", args: [script.source] });
  assert.equal((await editor.values(frame)).parity, "[0] 0 | [1] 1");
  assert.deepEqual(await editor.values(await editor.child(frame, "mesh", "sizes")), {
    "['x']": "4",
    "[1, 2]": "[5, 6]",
  });
  assert.equal((await editor.child(frame, "field", "[1]", "[2]")).value, "5.0");
  assert.deepEqual(await editor.values(await editor.child(frame, "squares"), { start: 2999, count: 9 }), {
    "[2999]": "8994001",
  });
  assert.ok((await checkNames(editor, frame)) > 15);
  await editor.refuses("setVariable", { ...frame, name: "parity", value: "1" }, /does not change them/);
});

editorTest("a hover never calls a function, and the console calls it once", async (editor) => {
  const frame = await editor.runTo(shapes(), "ready", { ranks: 2 });
  await assert.rejects(editor.evaluate(frame, "counted(5)", "hover"), /call/);
  assert.equal(await editor.type(frame, "counted(2 + rank)"), "[0] 2\n[1] 3");
  assert.equal(await editor.type(frame, "calls"), "[0] 2 | [1] 3");
  assert.equal((await editor.evaluate(frame, "same", "clipboard")).result, "x = 1\ny = 2");
});

editorTest("the console takes commands and expressions, in the editor's frame", async (editor) => {
  const frame = await editor.runTo(shapes(), "inner", { ranks: 2 });
  const outer = await editor.frame(frame.threadId, 1);
  assert.deepEqual([await editor.type(frame, "step"), await editor.type(frame, "q + 1")], ["21", "43"]);
  await assert.rejects(editor.type(outer, "q"), /not in scope/);
  assert.equal(await editor.type(outer, "[1] print rank"), "[1] 1");
  assert.equal(await editor.type(outer, "same.x = 5"), "");
  assert.equal(await editor.type(frame, "info args"), "[0:1]\n  step = 21");
  assert.match(await editor.type(frame, "up"), /#main#/);
  assert.equal(await editor.type(frame, "p same.x"), "[0:1] 5");
  await assert.rejects(editor.type(frame, "wehre -all now"), /no command wehre; did you mean where/);
  await assert.rejects(editor.type(frame, "break nowhere"), /no procedure nowhere/);
  await editor.type(frame, "alias both where 1");
  assert.match(await editor.type(frame, "both"), /#inner#/);
  await editor.type(frame, "focus [1]");
  await editor.event("invalidated", (it) => it.areas[0] === "all");
  const [threadId] = await editor.rows(/^\[1\] inner/);
  assert.equal((await editor.values(await editor.frame(threadId, 1))).rank, "1");
  await editor.ask("continue", { threadId });
  await editor.rows(/^\[0\] inner/);
  await editor.type(undefined, "quit");
  await editor.event("terminated");
});

editorTest("the console completes commands, variables and members", async (editor) => {
  const frame = await editor.runTo(shapes(), "ready", { ranks: 1 });
  const offers = async (text) =>
    (await editor.ask("completions", { text, column: text.length + 1, frameId: frame.id })).targets;
  const labels = async (text) => (await offers(text)).map((it) => it.label);
  assert.deepEqual(await labels("sa"), ["save", "same"]);
  assert.deepEqual(
    [await labels("same."), await labels("where -t"), await labels("break inn")],
    [["x", "y"], ["-tree"], ["inner"]],
  );
  const [{ label, start, length }] = await offers('echo "😀"; print matr');
  assert.deepEqual([label, start, length], ["matrix", 18, 4]);
});

editorTest("memory is read and written in a row's first rank", async (editor) => {
  const frame = await editor.runTo(shapes(), "ready", { ranks: 2 });
  const read = async (memoryReference, count, offset) => editor.ask("readMemory", { memoryReference, count, offset });
  const { memoryReference } = await editor.child(frame, "own", "[1]", "y");
  assert.equal(Buffer.from((await read(memoryReference, 8, -4)).data, "base64").toString("hex"), "0100000007000000");
  await editor.ask("writeMemory", { memoryReference, data: Buffer.from([9]).toString("base64") });
  assert.equal((await editor.evaluate(frame, "own.y")).result, "[0] 7 | [1] 9");
  assert.deepEqual(await read("0x0", 16), { address: "0x0", data: "", unreadableBytes: 16 });
  const long = await read(memoryReference, 2 ** 40);
  assert.equal(Buffer.from(long.data, "base64").length + long.unreadableBytes, 2 ** 20);
  await editor.refuses("readMemory", { memoryReference: "0x10@7", count: 1 }, /a memory reference is/);
  await editor.refuses("writeMemory", { memoryReference: "0x10", data: "AA==" }, /nothing was written/);
  const registers = (await editor.ask("scopes", { frameId: frame.id })).scopes[1];
  assert.match((await editor.values(registers)).rip, /<main\+\d+>/);
});

editorTest("disassembly has exactly what is asked for, on both sides of the pc", async (editor) => {
  const frame = await editor.runTo(shapes(), "inner", { ranks: 1 });
  const code = async (memoryReference, instructionOffset, instructionCount) =>
    (await editor.ask("disassemble", { memoryReference, instructionOffset, instructionCount })).instructions;
  const all = await code(frame.instructionPointerReference, -50, 100);
  assert.deepEqual([all.length, all[50].address, all[50].line], [100, frame.instructionPointerReference, frame.line]);
  assert.ok(!all[50].instructionBytes.startsWith("cc"), "the breakpoint's trap is hidden");
  const end = (it) => Number(it.address) + (it.instructionBytes || "??").split(" ").length;
  assert.ok(all.slice(1).every((it, index) => Number(it.address) === end(all[index])));
  assert.ok(all.some((it) => /^counted/.test(it.symbol)));
  assert.deepEqual(await code(frame.instructionPointerReference, 3, 2), all.slice(53, 55));
  assert.deepEqual(
    (await code("0x10", -1, 2)).map((it) => it.instruction),
    ["(unknown)", "(unknown)"],
  );
  await editor.refuses("disassemble", { memoryReference: "0x10", instructionCount: 2 ** 40 }, /at most 10000/);
});

editorTest("a slip in the console never restarts or ends the job", async (editor) => {
  const team = program("editor/team.c", "gcc -fopenmp");
  await editor.open("launch", { program: team.path, stopOnEntry: true });
  await editor.ask("configurationDone");
  const frame = await editor.frame((await editor.event("stopped")).threadId);
  await editor.type(frame, "r = 5");
  for (const line of ["r++", "r += 1", "r *", "q--", "r(1)"])
    await assert.rejects(editor.type(frame, line), /expected|not/, line);
  assert.deepEqual([await editor.type(frame, "run()"), await editor.type({ id: 999 }, "print r")], ["7", "[0] 5"]);
  await assert.rejects(editor.type({ id: 999 }, "r"), /no frame with that number/);
  assert.equal(await editor.type(frame, "r"), "5");
});

editorTest("a watch that never returns gives way to a step", async (editor) => {
  const frame = await editor.runTo(shapes(), "ready", { ranks: 1 });
  await editor.type(frame, "set CALL_TIMEOUT = 600");
  const watch = assert.rejects(editor.evaluate(frame, "(int) pause()"));
  await editor.ask("next", frame);
  await watch;
  assert.equal((await editor.event("stopped")).reason, "step");
});
