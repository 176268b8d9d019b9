// What each view shows and does.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");

const { HPD, eventually, home, program } = require("../setup");
const { webTest } = require("./session");

const ring = () => program("ring.c", "mpicc.mpich");
const idle = () => program("idle.c", "gcc");

/** Has the prompt run all ranks to a marker. */
async function at(launch, built, marker, ranks = 4) {
  const opened = await launch("-n", ranks, built.path);
  await opened.prompt.type(`break ${path.basename(built.source)}:${built.line(marker)}; run; wait; delete 0`);
  await opened.tab.shows("#scope", `[0:${ranks - 1}] main`);
  await opened.tab.shows(".line.current .number", String(built.line(marker)));
  await opened.page.waitForSelector("#variables:not([aria-busy])");
  return opened;
}

/** The red, green and blue at a part of the width and the height of a canvas. */
const pixel = (canvas, x, y) =>
  canvas.evaluate(
    (it, [x, y]) => [
      ...it
        .getContext("2d")
        .getImageData(x * it.width, y * it.height, 1, 1)
        .data.slice(0, 3),
    ],
    [x, y],
  );

webTest("the page and the prompt stay in step", async ({ launch }) => {
  const { tab, page, prompt } = await at(launch, ring(), "call_relay");
  await tab.shows(`${tab.local("parity")} .value`, "[0,2] 0 [1,3] 1");
  await prompt.type("[1] assign parity 7");
  await tab.shows(`${tab.local("parity")} .value`, "[0,2] 0 [1] 7 [3] 1");
  await tab.control("Step");
  await prompt.says(/stepped in relay/);
  await tab.shows("#scope", "[0:3] relay");
  await prompt.type("focus [2:3]; up");
  await tab.shows("#scope", "[2:3] main");
  assert.equal(await page.inputValue("#focus"), "[2:3]");
  await page.click('#stacks .item >> text="relay"');
  await tab.shows("#scope", "[0:3] relay");
  assert.match(await prompt.type("frame"), /\[0:3\].*#relay#/);
  await tab.breakAt(ring().line("done"));
  assert.match(await prompt.type("actions; disable 1"), /1 +breakpoint +ring\.c:\d+ +enabled/);
  await page.waitForSelector(".line.breakpoint.disabled");
  await prompt.type("catch fpe");
  await page.waitForSelector("#trap-nan:checked");
});

webTest("a source that has moved shows once SOURCE_PATH is set, whatever else the console sets", async ({ launch }) => {
  const [before, after] = [home().cwd, home().cwd];
  fs.copyFileSync(idle().source, path.join(before, "moved.c"));
  const built = program(path.join(before, "moved.c"), "gcc");
  fs.renameSync(built.source, path.join(after, "moved.c"));
  const { tab, page, prompt } = await launch(built.path);
  await tab.shows("#source", /moved\.c is missing; set SOURCE_PATH/);
  await prompt.type(`set SOURCE_PATH = ${after}`);
  await tab.shows("#source-note", after);
  await tab.command("set CALL_TIMEOUT = 3; echo changed");
  await tab.shows("#transcript .reply", /changed/);
  await page.reload();
  await tab.shows("#source-note", after);
});

webTest("all of it works from the keyboard", async ({ launch }) => {
  const { tab, page } = await launch("-n", 4, ring().path);
  const { keyboard } = page;
  await tab.shows("#source-name", "ring.c");
  await keyboard.press("/");
  await keyboard.type(`ING.c:${ring().line("laps")}`);
  await keyboard.press("Enter");
  await tab.shows(".line.chosen .number", String(ring().line("laps")));
  await keyboard.press("ArrowDown");
  await keyboard.press("Enter");
  await keyboard.type("lap == 1");
  await keyboard.press("Enter");
  await page.waitForSelector(".line.conditional");
  await page.waitForSelector("dialog", { state: "detached" });
  await keyboard.press("r");
  await tab.shows(`${tab.local("lap")} .value`, "1");
  await tab.shows("#status", /4 ranks, stopped/);
  await page.focus("#rank-grid");
  for (const key of ["ArrowRight", "Enter", "ArrowRight", "Shift+Enter"]) await keyboard.press(key);
  await tab.shows("#scope", "[1:2] main");
  await tab.shows(`${tab.local("parity")} .value`, "[1] 1 [2] 0");
  await page.waitForSelector("#variables:not([aria-busy])");
  await page.focus(tab.local("total"));
  await keyboard.press("F2");
  await keyboard.type("40 + rank");
  await keyboard.press("Enter");
  await tab.shows(`${tab.local("total")} .value`, "[1] 41 [2] 42");
  for (const key of "as") await keyboard.press(key);
  await tab.shows("#scope", "[0:3] relay");
  await keyboard.press(":");
  await keyboard.type("whe");
  await keyboard.press("Tab");
  await eventually("the completion", async () => /^where/.test(await page.inputValue("#command")));
  await keyboard.press("Enter");
  await tab.shows("#transcript .reply", /#ring\.c#relay#/);
});

webTest("a value shows under the pointer, and what has changed is marked", async ({ launch }) => {
  const { tab, page } = await at(launch, ring(), "allreduce");
  await tab.shows(`${tab.local("total")} .value`, "0");
  assert.equal(await page.locator(`${tab.local("parity")} .sparkline g`).count(), 4);
  await tab.shows(".line.current .f", /MPI_Allreduce/);
  const box = await page.locator(".line.current code").boundingBox();
  const text = await page.textContent(".line.current code");
  await page.mouse.move(box.x + (box.width * (text.indexOf("parity") + 3)) / text.length, box.y + 9);
  await tab.shows("#tip", "parity int, in main [0,2] 0 [1,3] 1");
  await tab.control("Next");
  await tab.shows(".variable:has(.changed)", /^total Δ 2/);
  assert.deepEqual(await tab.texts(".variable:has(.changed) .name"), ["total"]);
  assert.match(await page.getAttribute(".changed", "title"), /At the last stop: 0$/);
});

webTest("a barrier holds, a step that cannot finish says so, and mistakes get their reasons", async ({ launch }) => {
  const { tab, page } = await launch("-n", 4, ring().path);
  await tab.clickLine(ring().line("allreduce"), { modifiers: ["Shift"] });
  await page.waitForSelector(".line.barrier");
  await page.click("#add-actionpoint");
  await page.selectOption("dialog select", "barrier");
  for (const [where, why] of [
    ["absent", /no procedure absent/],
    [`ring.c:${ring().line("allreduce")}`, /barrier 0 already holds \[0:3\]/],
  ]) {
    await tab.enter("dialog input >> nth=0", where);
    await tab.shows("dialog .complaint", why);
  }
  await page.keyboard.press("Escape");
  await tab.control("Run");
  await tab.shows("#status", /^\[0:3\] barrier 0 satisfied/);
  await tab.enter("#focus", "[9]");
  await tab.shows("#toast", /that set has no members/);
  await tab.watch("absent", /nothing called absent/);
  await tab.focusOn("[0]");
  await tab.control("Next");
  await tab.shows("#status", /^waiting: rank 0 cannot proceed while \[1:3\] are stopped/);
  await tab.focusOn("[1:3]");
  await tab.control("Next");
  await tab.shows("#status", /^\[0:3\] stepped in main/);
});

webTest("arrays are reduced beside the ranks, on one scale", async ({ launch }) => {
  const { tab, page } = await at(launch, program("web/arrays.c", "gcc"), "look", 2);
  await tab.plot("field");
  await tab.shows("figcaption", /^\[0\] \| \[1\] NaN at \((69\d|700):70\d, 1[12]\d:12\d\)$/);
  assert.ok(tab.received < 1e6, `${tab.received} bytes for 19 MB`);
  const [left, right] = [0, 1].map((it) => page.locator("#pictures canvas").nth(it));
  const near = (a, b) => a.every((it, at) => Math.abs(it - b[at]) < 6);
  assert.ok(near(await pixel(left, 0, 0.1), [68, 1, 84]) && near(await pixel(right, 0.999, 0.1), [253, 231, 37]));
  assert.ok(near(await pixel(left, 0.999, 0.9), await pixel(right, 0, 0.9)));
  await page.click("figcaption .nan");
  await tab.shows("figcaption .nan", "NaN at (700, 123)");
  await page.click("figcaption .nan");
  await tab.shows("#pictures tr:nth-child(2) > :nth-child(-n+3)", "700 | 123 | 124 | 700 | nan | 1124");
  await tab.plot("ramp");
  await tab.shows("#array-scale", /^0 to 5000 /);
  await tab.enter("#array-row-length", "100");
  await tab.shows(".chart .down, .chart .across", "0 999 | 0 99 | 0 999 | 0 99");
  await tab.plot("cube", "table");
  await tab.enter("#index-0", "2");
  await tab.shows("#pictures tr:nth-child(2) td", /^9007199254741033 \| 9007199254741034/);
  await tab.shows("#pictures figure > .soft", "(2, :, :)");
  await tab.plot("uneven");
  await tab.shows("#array-scale", /^1000000 to 1000001 /);
  await page.focus("#pictures");
  await page.keyboard.press("+");
  await tab.shows(".chart .across", "9 9 | 250 749");
  await tab.plot("field[0][0:99999999999]");
  await tab.shows("#pictures", /outside the bounds/);
});

webTest("100,000 ranks cost what their classes do, and a drag focuses", async ({ launch }) => {
  const launcher = `'${HPD}' as-simulation 100 1000`;
  const { tab, page, prompt } = await launch("--listen", "127.0.0.1", "--launcher", launcher, idle().path);
  await prompt.type("run; halt");
  await tab.shows("#legend li", "straggler simulated.c:10 100 ranks | usual simulated.c:10 99,900 ranks");
  await tab.shows("#source", /simulated\.c is missing; set SOURCE_PATH/);
  assert.ok(tab.received < 100000, `${tab.received} bytes`);
  const { x, y } = await page.locator("#rank-grid canvas").boundingBox();
  await page.mouse.move(x, y);
  await page.mouse.down();
  await page.mouse.move(x + 4, y + 1);
  await page.mouse.up();
  await tab.shows("#prompt", "[0:4,32:36]>");
  await page.click("#legend >> text=straggler");
  await tab.shows("#scope", "100 ranks straggler");
  assert.match(await prompt.type("focus"), /^\[999,1999,/);
});

webTest("values that all differ are summed up, and open in pages", async ({ launch }) => {
  const { tab, page } = await at(launch, idle(), "ready", 120);
  await tab.watch("rank", "120 values from 0 to 119");
  await page.click('[data-key="watch rank"] .name');
  await page.click("#watches >> text=more…");
  await tab.shows("#watches .variable:last-child", "[119] 119");
  await tab.offer('[data-key="watch rank"]', "ranks");
  await tab.shows("#legend .text", /^0 to 14 \| .* \| 105 to 119$/);
});

webTest("output is by rank, and a flood leaves the page usable", async ({ launch }) => {
  const script = 'echo "out $PMI_RANK"; echo "err $PMI_RANK" >&2; until [ -e go ]; do sleep 0.1; done; exec yes';
  const { tab, page, prompt } = await launch("-n", 2, "/bin/sh", "-c", script);
  await tab.shows("#source", /no line information/);
  await tab.control("Run");
  await tab.focusOn("[1]");
  await page.check("#output-focus");
  await tab.shows("#output .stderr", "[1]! err 1");
  await tab.shows("#output .stdout", "[1] out 1");
  await page.fill("#output-filter", "absent");
  await tab.shows("#output", "No line passes the filter.");
  await page.fill("#output-filter", "");
  prompt.child.stdout.removeAllListeners("data").resume();
  fs.writeFileSync(path.join(prompt.place.cwd, "go"), "");
  await page.waitForSelector("#output.cut");
  await page.click("#focus-all");
  await tab.control("Halt");
  await tab.shows("#status", /2 ranks, stopped/);
  assert.ok((await page.locator("#output > div").count()) <= 1000);
});

webTest("a long file comes in windows, with its own line ends and letters", async ({ launch }) => {
  const source = path.join(home().cwd, "long.c");
  const lines = ["\ufeff/* é */", ...Array(9000).fill(""), "int main(void) {", "  return 0; /* @end */", "}"];
  fs.writeFileSync(source, lines.join("\r\n"));
  const { tab, page } = await launch(program(source, "gcc").path);
  await tab.shows(".line.chosen", "9003 return 0; /* @end */");
  assert.ok((await page.locator(".line").count()) <= 4000);
  await page.click("#find");
  await tab.enter("dialog input", "1");
  await tab.shows(".line.chosen code", "/* é */");
  await tab.shows(".further", "5,004 later lines…");
});
