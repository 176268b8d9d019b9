// Each example's fault is found with the page alone, and with no command.
"use strict";

const { program } = require("../setup");
const { webTest } = require("./session");

const example = (name, compiler = "mpicc.mpich") => program(`../../examples/${name}`, compiler).path;

async function runUntil(tab, status) {
  await tab.control("Run");
  await tab.shows("#status", status);
}

webTest("deadlock: the cause, the graph and the queues lead to the wrong source", async ({ launch }) => {
  const { tab, page } = await launch("-n", 4, example("deadlock.c"));
  await runUntil(tab, /^deadlock: no rank can proceed/);
  await tab.shows("#why .cause", /rank 3 sent to rank 0 .* but rank 0 expects that from rank 2/);
  await tab.shows("#why .graph .call", "MPI_Sendrecv | MPI_Barrier");
  await tab.shows(".line.occupied .chip", "[0] | [1:3]");
  await tab.control("Halt");
  await tab.shows(`${tab.local("source")} .value`, "2");
  await page.click("#why .graph g >> text=MPI_Barrier");
  await tab.shows(".line.current", /^24 MPI_Barrier/);
  await tab.shows("#scope", "[1:3] main");
  await page.click("#report-queues");
  await tab.shows("#why li", /\[3\] no receive yet for .* deadlock\.c:11/);
  await page.click("#why .suspect .place");
  await tab.shows(".line.chosen .number", "11");
});

webTest("nan: the heat map shows the cell, and the trap its birth", async ({ launch }) => {
  const { tab, page } = await launch("-n", 4, example("nan.f90", "mpif90.mpich"));
  await tab.breakAt(19);
  await runUntil(tab, /^\[0:3\] breakpoint 0/);
  await tab.offer(tab.local("potential"), "plot");
  await tab.shows("figcaption", "[0] | [1] | [2] NaN at (237, 51) | [3]");
  await page.click('[title="Delete breakpoint 0"]');
  await page.check("#trap-nan");
  await tab.control("Run");
  await tab.submit({});
  await tab.shows("#status", /^\[2\] SIGFPE/);
  await tab.shows(".line.failed .number", "16");
  await tab.focusOn("[2]");
  await tab.shows(`${tab.local("distance")} .value`, "0");
});

webTest("halo: a barrier and a table show which cell was sent", async ({ launch }) => {
  const { tab } = await launch("-n", 4, example("halo.c"));
  await tab.add({ Kind: "barrier", At: "spread" });
  await runUntil(tab, /^\[0:3\] barrier 0 satisfied in spread/);
  await tab.focusOn("[0:1]");
  await tab.plot("heat[0:9]", "table");
  await tab.shows("#pictures td", "0 | 0 | 0 | 0 | 0 | 0 | 0 | 100 | 0 | 0 | 100 | 0 | 0 | 0 | 0 | 0 | 0 | 0 | 0 | 0");
  await tab.watch("heat[0] - [0]heat[8]", "[0] 0 [1] 100");
});

webTest("histogram: the page turns to the thread that crashed", async ({ launch }) => {
  const { tab } = await launch("-n", 4, example("histogram.c", "mpicc.mpich -fopenmp"));
  await runUntil(tab, /^\[2\.1\] SIGSEGV/);
  await tab.shows(".line.failed code", "counts[bin]++;");
  await tab.page.click("#status .failed .set");
  await tab.watch("values[i]", "-99900000");
});

webTest("keysearch: the slow worker stands out by value", async ({ launch }) => {
  const { tab, page } = await launch("-n", 4, example("keysearch.c"));
  await tab.add({ At: "report", For: "0", "Stop all": true });
  await runUntil(tab, /^\[0\] breakpoint 0 in report/);
  await page.selectOption("#colour-by", "value");
  await tab.enter("#colour-expression", "bytes_compared > 100 * keys_tried");
  await tab.shows("#legend li", "1 [3] | 0 [0:2]");
  await tab.watch("tolerance", "[0:2] 0 [3] 512");
});

webTest("overrun: a watchpoint stops at the store", async ({ launch }) => {
  const { tab } = await launch("-n", 4, example("overrun.c"));
  await tab.add({ Kind: "watchpoint", At: "strip.steps", "Stop all": true });
  await runUntil(tab, /^\[3\] watchpoint 0 on strip\.steps: 3 -> 0 in clear_boundary/);
  await tab.focusOn("[3]");
  await tab.watch("&cells[8] == &strip.steps", "1");
});

webTest("partition: a value is mended, and the total comes out right", async ({ launch }) => {
  const { tab, page } = await launch("-n", 4, example("partition.c"));
  await tab.add({ At: "share_of" });
  await runUntil(tab, /^\[0:3\] breakpoint 0/);
  await tab.control("Finish");
  await tab.shows("#status", /share_of returned.*4 ranks, stopped/);
  await tab.control("Next");
  await tab.shows("#status", /^\[0:3\] stepped/);
  await tab.shows(`${tab.local("mine")} .value`, /last = 1000/);
  await page.click(`${tab.local("mine")} .name`);
  await page.dblclick(`${tab.local("mine", "last")} >> text="1000"`);
  await tab.enter(".editor input", "1002");
  await tab.shows(`${tab.local("mine", "last")} .value`, "[0] 250 [1] 500 [2] 750 [3] 1002");
  await tab.control("Continue");
  await tab.shows("#output > div", "[0] total = 502503");
  await tab.shows("#status", "[0:3] exited with status 0 4 ranks, ended");
});

webTest("race: two threads that step alone lose an event", async ({ launch }) => {
  const { tab, page } = await launch("-n", 4, example("race.c", "mpicc.mpich -fopenmp"));
  await tab.add({ Kind: "threadBarrier", At: "record" });
  await runUntil(tab, /barrier 0 satisfied.*4 ranks, stopped/);
  await page.check("#alone");
  await tab.focusOn("[2]");
  await tab.control("Next");
  await tab.shows(".line.current", /events = seen \+ 1; \[2\]/);
  await tab.shows(`${tab.local("seen")} .value`, "0");
  await tab.focusOn("[0:1.0,3.0]");
  await tab.control("Finish");
  await tab.shows("#status", /record returned.*4 ranks, stopped/);
  await page.click("#focus-all");
  await tab.control("Continue");
  await tab.shows("#output > div", "[0] 7 events");
});

webTest("early_read: a finding of --strict leads to its lines", async ({ launch }) => {
  const { tab, page } = await launch("--strict", "-n", 4, example("early_read.c"));
  await tab.control("Run");
  await tab.shows(".line.failed code", "sum += ghost[0];");
  await tab.shows("#why .error", /error: .*early_read\.c:21/);
  await page.click("#why .detail .place");
  await tab.shows(".line.chosen code", /^MPI_Irecv/);
});

webTest("ghost_cells: a finding of --memory, and the heap", async ({ launch }) => {
  const { tab, page } = await launch("--memory", "-n", 4, example("ghost_cells.c"));
  await tab.control("Run");
  await tab.shows("#why .error", /\[overflow\] ghost_cells\.c:\d+/);
  await tab.shows("#status", /^\[[01:]+\] overflow.* failed · \d stopped$/);
  await tab.shows("#stacks", /main/);
  // Others may stand on the same line, and have not failed.
  await tab.shows(".chip.failed", (await tab.texts("#status .failed .set")).join(" | "));
  await tab.focusOn("[0]");
  await page.click("#report-heap");
  await tab.shows("#why li", /^\[0\] 2,016 bytes in 1 block from main ghost_cells\.c:15/);
  await page.click("#report-leaks");
  await tab.shows("#why li", /^No leaks|error: /);
});

webTest("bins: Python's frame has the variables of the exception", async ({ launch }) => {
  const { tab } = await launch("-n", 4, "/usr/bin/python3", program("../../examples/bins.py").source);
  await tab.shows("#source-name", "bins.py");
  await runUntil(tab, /^\[3\] uncaught IndexError/);
  await tab.shows(".line.failed code", "counts[index] += 1");
  await tab.shows(".line .k", /for \| in/);
  await tab.focusOn("[3]");
  await tab.shows(`${tab.local("index")} .value`, "10");
  await tab.offer(tab.local("samples"), "plot");
  await tab.shows("#array-scale", /^0\.76 to 1 /);
});
