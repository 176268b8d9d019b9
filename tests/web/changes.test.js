// The job changes while the user is at work in the page.
"use strict";

const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");

const { program } = require("../setup");
const { webTest } = require("./session");

const mendable = () => program("web/mendable.c", "mpicc.mpich");
const mend = (prompt) => fs.writeFileSync(path.join(prompt.place.cwd, "mended"), "");

webTest("a deadlock takes no field from the user, and is forgotten at the next run", async ({ launch }) => {
  const { tab, page, prompt } = await launch("-n", 2, mendable().path);
  await tab.command("run");
  await tab.shows("#status", /^deadlock/);
  await page.keyboard.type("echo run on");
  assert.equal(await page.inputValue("#command"), "echo run on");
  await page.waitForSelector("#why-tab.unread");
  await tab.control("Run");
  await page.keyboard.press(" ");
  await page.waitForSelector("dialog", { state: "detached" });
  await tab.shows("#stacks", /MPI_Recv/);
  mend(prompt);
  await tab.control("Run");
  await tab.submit({});
  await page.click("#output-tab");
  await tab.shows("#output > div", "[0] started | A new run | [0] started");
  await tab.shows("#status", "Running. 2 ranks, running");
  await tab.shows("#stacks", /^The ranks are running/);
});

webTest("a deadlock that is halted and resumed is looked for again", async ({ launch }) => {
  const { tab, prompt } = await launch("-n", 2, mendable().path);
  await tab.control("Run");
  await tab.shows("#status", /^deadlock/);
  await prompt.type("halt");
  await tab.shows("#status", /^deadlock.*halted/);
  await prompt.type("[0] go");
  await tab.shows("#status", /^deadlock.*1 running/);
});

webTest("a stop elsewhere leaves a value that is being typed", async ({ launch }) => {
  const { tab, page, prompt } = await launch("-n", 2, mendable().path);
  mend(prompt);
  await prompt.type(`break mendable.c:${mendable().line("lap")}; run; wait; focus [0]`);
  await tab.shows("#scope", "[0] main");
  await page.dblclick(`${tab.local("count")} .datum`);
  await page.keyboard.type("4 + ra");
  await prompt.type("[1] next");
  await tab.shows("#status", /\[1\] stepped/);
  await page.keyboard.type("nk + count\n");
  await tab.shows(`${tab.local("count")} .value`, "4");
  await tab.watch("rank", "0");
  await page.focus('[data-key="watch rank"]');
  await page.keyboard.press("Tab");
  await tab.shows(":focus", "edit");
  await page.focus('[data-key="watch rank"]');
  await page.keyboard.press("Delete");
  await tab.shows("#watches", "");
});

webTest("a click is for the focus's actionpoints, and hits are counted while the job runs", async ({ launch }) => {
  const { tab, page, prompt } = await launch("-n", 2, mendable().path);
  const [lap, blank, bottom] = ["lap", "blank", "bottom"].map(mendable().line);
  mend(prompt);
  await prompt.type(`[1] break mendable.c:${lap} -if count < 0; focus [0]`);
  await tab.shows("#actionpoints .kind", "0 break");
  await tab.shows("#prompt", "[0]>");
  await tab.clickLine(blank);
  await tab.shows("#actionpoints .kind", "0 break | 1 break");
  await tab.clickLine(blank);
  await tab.shows("#actionpoints .kind", "0 break");
  await prompt.type(`focus [all]; delete 0; break mendable.c:${bottom} -log depth; [1] disable 2; run`);
  await tab.shows("#actionpoints li", /enabled for \[0,2:\*\] .* \d+ hits/);
  await prompt.type(`halt; delete 2; break mendable.c:${bottom}; cont`);
  await tab.shows("#status", /^\[0:1\] breakpoint 3/);
  await tab.shows("#stacks .text", "main | descend | descend | descend | descend");
  await page.click("#stacks .item >> nth=2");
  await tab.shows(`${tab.local("depth")} .value`, "2");
  await tab.shows("#stacks [aria-level='3'][aria-selected=true] .text", "descend");
  assert.equal(await page.locator("#stacks [aria-selected=true]").count(), 1);
});
