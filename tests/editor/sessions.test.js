// The ways to get a job, the ways to leave it, and requests that are wrong.
"use strict";

const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const path = require("node:path");

const { Editor, editorTest } = require("./client");
const { HPD, descendants, eventually, fromProc, program, stateOf } = require("../setup");

const ring = () => program("ring.c", "mpicc.mpich");
const idle = () => program("idle.c", "gcc");
const hpd = (editor, ...words) => execFileSync(HPD, words, { ...editor.place, encoding: "utf8", stdio: "pipe" });

async function runIdle(editor) {
  await editor.open("launch", { program: idle().path, ranks: 3 });
  await editor.ask("configurationDone");
  return (await editor.rows(/^\[0:2\] running$/))[0];
}

editorTest("launch takes arguments, a directory, variables and input, and output has its rank", async (editor) => {
  const cwd = path.join(editor.place.cwd, "sub dir");
  fs.mkdirSync(cwd);
  fs.writeFileSync(path.join(cwd, "in.txt"), "fed\n");
  const script = 'read -r line; echo "$line|$1|$2|$NEW|$HYDRA_IFACE|$PWD"; printf "caf\\351" >&2';
  const env = { NEW: 5, HYDRA_IFACE: null };
  await editor.open("launch", {
    program: "/bin/sh",
    args: ["-c", script, "sh", "a; b", "--strict"],
    cwd,
    env,
    stdin: "in.txt",
  });
  await editor.ask("configurationDone");
  await editor.event("terminated");
  assert.deepEqual(
    [editor.output("stdout"), editor.output("stderr")],
    [`0| fed|a; b|--strict|5||${cwd}\n`, "0| caf\ufffd\n"],
  );
});

editorTest("job is a command line, and stopOnEntry stops at main", async (editor) => {
  await editor.open("launch", { job: ["mpiexec.mpich", "-n", 3, ring().path], stopOnEntry: true });
  await editor.ask("configurationDone");
  await editor.rows(/^\[0:2\] main ring\.c/);
  assert.equal((await editor.event("stopped")).reason, "entry");
});

editorTest("stopOnEntry stops a script at its first statement", async (editor) => {
  await editor.open("launch", {
    program: "/usr/bin/python3",
    args: [program("editor/objects.py").source],
    stopOnEntry: true,
  });
  await editor.ask("configurationDone");
  await editor.rows(/^\[0\] <module> objects\.py:[13]$/);
});

editorTest("a launch that fails says why, and another can follow", async (editor) => {
  await editor.refuses("launch", { program: ring().path }, /first request must be initialize/);
  await editor.ask("initialize", { adapterID: "hpd" });
  for (const [request, configuration, why] of [
    ["launch", {}, /needs "program", or "job"/],
    ["launch", { program: "./absent" }, /absent/],
    ["launch", { program: ring().path, ranks: 0 }, /"ranks" is wrong/],
    ["launch", { program: ring().path, ranks: 2 ** 40 }, /expected a number from 1 to/],
    ["launch", { program: ring().path, strict: "yes" }, /"strict" is wrong/],
    ["launch", { program: ring().path, args: [{}] }, /"args" is wrong/],
    ["launch", { program: ring().path, cwd: "/absent" }, /cannot enter \/absent/],
    ["launch", { program: ring().path, job: ["a"] }, /"job" holds a whole command line/],
    ["launch", { job: ["--nonsense"] }, /--nonsense/],
    ["launch", { job: ["check", ring().path] }, /an editor can start a job/],
    ["attach", {}, /exactly one of/],
    ["attach", { pid: "one" }, /'one'/],
    ["attach", { core: "absent" }, /absent/],
    ["attach", { resume: "absent" }, /no job is kept as absent/],
    ["attach", { replay: "absent" }, /absent is no recording/],
    ["setBreakpoints", { source: {} }, /there is no job/],
  ]) {
    await editor.refuses(request, configuration, why);
  }
  assert.deepEqual(descendants(editor.adapter.pid), []);
  await editor.ask("launch", { program: ring().path, ranks: "2" });
  await editor.ask("configurationDone");
  assert.deepEqual(await editor.event("exited"), { exitCode: 0 });
});

editorTest("a bad message or request gets an error, and the job goes on", async (editor) => {
  const frame = await editor.runTo(ring(), "allreduce");
  const framed = (body) => `Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`;
  for (const [text, seq, why] of [
    [framed('{"seq": 900, "command": "threads", '), 900, /not a request: EOF/],
    [framed("[".repeat(100000)), 0, /not a request/],
    [framed('{"seq": 901, "type": "response", "command": "threads"}'), 901, /its type must be/],
    [
      framed(JSON.stringify({ seq: 902, type: "request", command: "evaluate", arguments: "x".repeat(5 << 20) })),
      902,
      /at most/,
    ],
    ["Content-Length: 99999999999999\r\n\r\n", 0, /at most/],
    ["GET / HTTP/1.1\r\n\r\n", 0, /Content-Length/],
  ]) {
    const before = editor.messages.length;
    editor.adapter.stdin.write(text);
    const response = await eventually(String(why), () =>
      editor.messages.slice(before).find((it) => it.type === "response"),
    );
    assert.deepEqual([response.success, response.request_seq], [false, seq]);
    assert.match(response.message, why);
    assert.equal((await editor.values(frame)).token, "0");
  }
  for (const [request, args, why] of [
    ["frobnicate", {}, /no request called "frobnicate"/],
    ["initialize", { adapterID: "hpd" }, /sent already/],
    ["launch", { program: ring().path }, /a job already/],
    ["configurationDone", {}, /sent already/],
    ["stackTrace", {}, /missing field `threadId`/],
    ["stackTrace", { threadId: 999 }, /no thread with that number/],
    ["continue", { threadId: -1 }, /no thread with that number/],
    ["variables", { variablesReference: frame.id }, /no variable with that number/],
    ["variables", { ...frame, start: -1 }, /cannot be negative/],
    ["evaluate", { expression: "(".repeat(100000), frameId: frame.id, context: "repl" }, /./],
    ["exceptionInfo", frame, /has not stopped for a failure/],
    ["reverseContinue", frame, /only a replay can go back/],
    ["restart", { arguments: { ranks: 2 } }, /needs "program"/],
  ]) {
    await editor.refuses(request, args, why);
  }
  await editor.ask("continue", frame);
  assert.deepEqual(await editor.event("exited"), { exitCode: 0 });
  await editor.refuses("continue", frame, /no process is running/);
});

editorTest("a command that blocks holds up no other request, and can be cancelled", async (editor) => {
  const threadId = await runIdle(editor);
  await editor.refuses("continue", { threadId }, /\[0:2\] is running/);
  await assert.rejects(editor.type(undefined, "q"), /no process is stopped/, "it may be a variable");
  const [requestId, waiting] = [editor.sequence, editor.type(undefined, "wait")];
  await editor.rows(/running/);
  await assert.rejects(editor.type(undefined, "status"), /still running the last command/);
  const cancelled = assert.rejects(waiting, /^Error: cancelled$/);
  await editor.ask("cancel", { requestId });
  await cancelled;
  const again = editor.type(undefined, "wait");
  await editor.ask("pause", { threadId });
  await again;
  await editor.rows(/^\[0:2\] /);
});

editorTest("an editor that does not read holds a flood of output back, and can still pause", async (editor) => {
  await editor.open("launch", { program: "/usr/bin/yes" });
  await editor.ask("configurationDone");
  const [threadId] = await editor.rows(/running/);
  const rank = descendants(editor.adapter.pid).find((pid) => fromProc(pid, "comm") === "yes");
  editor.adapter.stdout.pause();
  let [written, unchanged] = ["", 0];
  await eventually("the program waits", () => {
    const now = fromProc(rank, "io");
    [written, unchanged] = [now, now === written ? unchanged + 1 : 0];
    return unchanged > 25;
  });
  editor.adapter.stdout.resume();
  await editor.ask("pause", { threadId });
  await eventually("the stop", () => editor.messages.some((it) => it.event === "stopped"));
});

editorTest("an editor that closes its pipe and reads no more is not waited for", async (editor) => {
  await editor.open("launch", { program: "/usr/bin/yes" });
  await editor.ask("configurationDone");
  editor.adapter.stdout.pause();
  await eventually("the pipe is full", () => editor.adapter.stdout.readableLength > 0);
  const all = descendants(editor.adapter.pid);
  await editor.vanish();
  editor.adapter.stdout.destroy();
  assert.deepEqual(all.filter(stateOf), []);
});

editorTest("restart keeps the breakpoints, and takes a changed configuration", async (editor) => {
  const frame = await editor.runTo(ring(), "allreduce");
  await editor.ask("setVariable", { ...frame, name: "token", value: "5" });
  await editor.ask("restart", { arguments: { program: ring().path, ranks: 4, name: "the same" } });
  await editor.event("stopped");
  const [threadId] = await editor.rows(/^\[0:3\] main/);
  assert.equal((await editor.values(await editor.frame(threadId))).token, "0");
  const earlier = descendants(editor.adapter.pid);
  await editor.ask("restart", { arguments: { program: ring().path, ranks: 2 } });
  await editor.event("initialized");
  assert.deepEqual(earlier.filter(stateOf), []);
  await editor.breakAt(ring(), "done");
  await editor.ask("configurationDone");
  await editor.rows(/^\[0:1\] main/);
  assert.ok(!editor.messages.some((it) => it.event === "terminated"));
});

for (const [way, leave] of Object.entries({
  disconnects: (editor) => editor.ask("disconnect"),
  terminates: (editor) => editor.ask("terminate").then(() => editor.event("terminated")),
  "closes the pipe": (editor) => editor.vanish(),
})) {
  editorTest(`launched ranks have ended when the editor ${way}`, async (editor) => {
    await runIdle(editor);
    const all = descendants(editor.adapter.pid);
    editor.type(undefined, "wait").catch(() => {});
    await leave(editor);
    assert.deepEqual([all.length > 3, all.filter(stateOf)], [true, []]);
  });

  editorTest(`attached ranks are let go when the editor ${way}`, async (editor) => {
    const rank = spawn(idle().path);
    try {
      await eventually("it waits", () => stateOf(rank.pid) === "S");
      await editor.open("attach", { pid: rank.pid });
      await editor.breakAt(idle(), "ready");
      await editor.ask("configurationDone");
      assert.equal((await editor.frame((await editor.event("stopped")).threadId)).name, "usual");
      await leave(editor);
      assert.match(fs.readFileSync(`/proc/${rank.pid}/status`, "utf8"), /TracerPid:\t0\n/);
      await eventually("it waits again", () => stateOf(rank.pid) === "S");
    } finally {
      rank.kill("SIGKILL");
    }
  });
}

editorTest("launched ranks end when the adapter is killed", async () => {
  const editor = new Editor();
  await runIdle(editor);
  const all = descendants(editor.adapter.pid);
  editor.adapter.kill("SIGKILL");
  await eventually("all have ended", () => !all.some(stateOf));
});

editorTest("a snapshot opens at its deadlock, and cannot be run or changed", async (editor) => {
  const faults = program("faults.c", "mpicc.mpich");
  hpd(editor, "--batch", "-e", "run; wait; halt; snapshot cores", "-n", "4", faults.path, "tag");
  await editor.open("attach", { core: "cores" });
  assert.match((await editor.breakAt(faults, "nan"))[0].message, /core file/);
  await editor.ask("configurationDone");
  const stop = await editor.event("stopped");
  assert.match(stop.text, /^deadlock[^]*tag 8/);
  const frame = await editor.frame(stop.threadId);
  assert.equal((await editor.values(frame)).mode, '"tag"');
  await editor.refuses("continue", stop, /is a core file/);
  await editor.refuses("setVariable", { ...frame, name: "argc", value: "1" }, /core file/);
});

editorTest("a kept job is resumed, shared with a terminal, and left as it stands", async (editor) => {
  const commands = `break ring.c:${ring().line("allreduce")}; run; wait; quit -keep`;
  hpd(editor, "--keep", "night", "--batch", "-e", commands, "-n", "4", ring().path);
  const terminal = spawn(HPD, ["resume", "--wait", "night"], { ...editor.place, stdio: "pipe" });
  let shown = "";
  terminal.stdout.on("data", (text) => (shown += text));
  const type = (line, pattern) => terminal.stdin.write(`${line}\n`) && eventually(line, () => pattern.test(shown));
  try {
    await type("echo here", /here/);
    await editor.open("attach", { resume: "night" });
    await editor.breakAt(ring(), "done");
    await editor.ask("configurationDone");
    assert.equal((await editor.event("breakpoint")).breakpoint.line, ring().line("allreduce"));
    const [threadId] = await editor.rows(new RegExp(`^\\[0:3\\] main ring.c:${ring().line("allreduce")}`));
    await type("next", /stepped/);
    await editor.rows(new RegExp(`^\\[0:3\\] main ring.c:${ring().line("laps")}`));
    await editor.ask("continue", { threadId });
    await editor.rows(new RegExp(`^\\[0:3\\] main ring.c:${ring().line("done")}`));
    await editor.ask("disconnect");
    await type("actions; echo listed; quit -keep", /breakpoint 1 in main[^]*listed/);
    assert.equal(shown.match(/enabled/g).length, 1, "the editor's own breakpoint has gone with it");
    const second = new Editor(editor.place);
    await eventually("the terminal leaves", () => terminal.exitCode !== null);
    await second.open("attach", { resume: "night" });
    await second.ask("configurationDone");
    await second.ask("continue", await second.event("stopped"));
    await second.event("terminated");
    assert.equal(second.output("stdout"), "0| token=30 odd=2\n");
    await second.vanish();
  } finally {
    terminal.kill();
    await (terminal.exitCode === null && once(terminal, "exit"));
    hpd(editor, "resume", "--wait", "--batch", "-e", "quit", "night");
  }
});
