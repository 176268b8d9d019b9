// The ways to get a job, and what reloads, lost connections and second tabs do to it.
"use strict";

const assert = require("node:assert/strict");
const { execFileSync, spawn, spawnSync } = require("node:child_process");
const { once } = require("node:events");
const net = require("node:net");

const { HPD, eventually, home, program, stateOf } = require("../setup");
const { webTest } = require("./session");

const ring = () => program("ring.c", "mpicc.mpich");
const idle = () => program("idle.c", "gcc");
const hpd = (place, ...words) => execFileSync(HPD, words, { ...place, encoding: "utf8", stdio: "pipe" });

/** Stands for `ssh -L`. */
async function tunnelTo(url) {
  const [address, links] = [new URL(url), new Set()];
  const port = address.port;
  const tunnel = { isUp: true, cut: () => links.forEach((it) => it.destroy()) };
  const server = net.createServer((near) => {
    const far = net.connect(port, "127.0.0.1");
    for (const link of [near, far])
      links.add(link.on("error", () => {}).on("close", () => [near, far].map((it) => it.end())));
    if (tunnel.isUp) near.pipe(far).pipe(near);
    else tunnel.cut();
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  address.port = server.address().port;
  return Object.assign(tunnel, { url: address.href });
}

webTest("a reload keeps the stop, the output, the watches and a command that waits", async ({ launch }) => {
  const { tab, page, prompt } = await launch("-n", 2, "/bin/sh", "-c", "echo early; exec sleep 600");
  await tab.command("run; echo waiting; wait");
  await tab.shows("#transcript .reply, #transcript .event", /waiting/);
  await prompt.says(/\| early[^]*\| early/);
  await page.waitForSelector("#interrupt");
  await page.reload();
  await tab.shows("#transcript .command", "run; echo waiting; wait");
  await tab.shows("#status", /2 ranks, running/);
  await page.click("#interrupt");
  await tab.shows("#transcript", /still running; halt stops it/);
  await tab.control("Halt");
  await tab.watch("1 + 1", "2");
  await page.click("#output-tab");
  await page.reload();
  await tab.shows("#status", /halted.*2 ranks, stopped/);
  await tab.shows("#output > div > :last-child", "early | early");
  await tab.shows("#watches .value", "2");
});

webTest("a lost connection is told, and mended with what happened meanwhile", async ({ start, open }) => {
  const prompt = start(["--web", "-n", 4, ring().path]);
  const tunnel = await tunnelTo(await prompt.address());
  const tab = await open(tunnel.url);
  await tab.breakAt(ring().line("done"));
  await tab.control("Run");
  await tab.shows(`${tab.local("total")} .value`, "2");
  tunnel.isUp = false;
  tunnel.cut();
  await tab.shows("#status", /^The connection to hpd is lost/);
  assert.equal(await tab.page.getAttribute("#control-Continue", "aria-disabled"), "true");
  await tab.shows(`${tab.local("total")} .value`, "2");
  await prompt.type("wait; assign total 5; [0] next; [0] next");
  tunnel.isUp = true;
  await tab.shows(`${tab.local("total")} .value`, "5");
  await tab.control("Continue");
  await tab.shows("#output > div", "[0] token=30 odd=5");
  assert.equal(await prompt.quit(), 0);
  await tab.shows("#status", /^The session has ended/);
});

webTest("two tabs see each other's work, and one may go", async ({ launch, open }) => {
  const { tab, prompt } = await launch("-n", 4, ring().path);
  const other = await open(prompt.url, { colorScheme: "dark" });
  assert.equal(await other.page.getAttribute("html", "data-theme"), "dark");
  await tab.breakAt(ring().line("laps"));
  await other.shows("#actionpoints .place", `ring.c:${ring().line("laps")}`);
  await other.control("Run");
  await tab.shows("#status", /^\[0:3\] breakpoint 0/);
  await tab.focusOn("[1]");
  await other.shows("#scope", "[1] main");
  await tab.page.click("#console-tab");
  await other.command("quit");
  await tab.shows("#transcript", /Only hpd's own prompt can end the session/);
  await other.page.close();
  await tab.command("print rank; print absent");
  await tab.shows("#transcript .error", /nothing called absent/);
  await tab.shows("#transcript .reply", /\[1\] 1$/);
});

webTest("an attached job is shown, and let go", async ({ launch }) => {
  const child = spawn(idle().path, [], home());
  try {
    await eventually("its pause", () => stateOf(child.pid) === "S");
    const { tab } = await launch("attach", child.pid);
    await tab.shows(".line.current code", /^void usual/);
    assert.equal(await tab.page.getAttribute("#control-Run", "aria-disabled"), "true");
    await tab.control("End");
    await tab.submit({});
    await tab.shows("#status", /detached|No program/);
    await eventually("its release", () => stateOf(child.pid) === "S");
  } finally {
    child.kill("SIGKILL");
  }
});

webTest("cores have stacks, values and their deadlock, and cannot be changed", async ({ start, open }) => {
  const [place, faults] = [home(), program("faults.c", "mpicc.mpich")];
  hpd(place, "--batch", "-e", "run; wait; halt; snapshot cores", "-n", "4", faults.path, "tag");
  const tab = await open(await start(["core", "--web", "cores"], place).address());
  await tab.shows("#status", /4 ranks, core/);
  await tab.shows(`${tab.local("mode")} .value`, '"tag"');
  await tab.page.click("#why-tab");
  await tab.shows("#why li", /^deadlock.*tag 8/);
  await tab.page.click(".line.current .number");
  await tab.shows("#toast", /a core file can only be looked at/);
  assert.equal(await tab.page.getAttribute("#control-Continue", "aria-disabled"), "true");
});

webTest("a kept job's page outlasts its terminal, and keeps the job alive", async ({ start, open }) => {
  const place = home();
  const first = start(["--keep", "night", "--keep-for", 2, "--web", "-n", 2, idle().path], place);
  const tab = await open(await first.address());
  first.child.stdin.write("run; quit -keep\n");
  await first.ended;
  // Twice the time for which the job is kept.
  await tab.page.waitForTimeout(4000);
  assert.match(hpd(place, "resume"), /^night +free; open in a browser/);
  await tab.control("Halt");
  await tab.shows("#stacks", /usual/);
  const second = start(["resume", "--web", "night"], place);
  assert.equal(await second.address(), first.url);
  await tab.page.close();
  const again = await open(first.url);
  await again.shows("#stacks", /usual/);
  second.child.stdin.write("quit -keep\n");
  await second.ended;
  await again.page.close();
  await eventually("its end", () => /^no job is kept/.test(hpd(place, "resume")));
});

webTest("a job that was kept with no page gets one, with its failure", async ({ start, open }) => {
  const [place, faults] = [home(), program("faults.c", "mpicc.mpich")];
  hpd(place, "--keep", "late", "--batch", "-e", "run; wait; quit -keep", "-n", "4", faults.path, "segv");
  const tab = await open(await start(["resume", "--web", "late"], place).address());
  await tab.shows("#status .failed", /SIGSEGV/);
  await tab.shows(".line.failed .chip", /^\[\d\]$/);
});

webTest("with no program the page says so, and its console can load one", async ({ launch }) => {
  const { tab } = await launch();
  await tab.shows("#source", /^No program is loaded/);
  await tab.command(`load ${idle().path}`);
  await tab.shows("#source-name", "idle.c");
});

webTest("a replay has a button that goes back to the last breakpoint", async ({ start, open, launch }) => {
  const [cases, place] = [program("replay/cases.c", "mpicc.mpich"), home()];
  spawnSync(HPD, ["record", "-o", "run", "-n", 4, cases.path, "crash"], place);
  const tab = await open(await start(["replay", "--web", "run"], place).address());
  await tab.control("Run");
  await tab.shows("#status", /SIGSEGV/);
  await tab.focusOn("[0]");
  await tab.breakAt(cases.line("clear"));
  await tab.control("Back");
  await tab.shows("#status", /breakpoint 0/);
  await tab.watch("n", /\b20\b/);
  await tab.control("Back");
  await tab.shows('[data-key="watch n"] .value', /\b19\b/);
  assert.equal(await (await launch(cases.path)).page.isVisible("#control-Back"), false);
});
