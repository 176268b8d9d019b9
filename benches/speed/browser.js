// Times the page in headless Chromium, and prints each median in milliseconds as name=value.
"use strict";

const { HPD, program } = require("../../tests/setup");
const { Prompt, Tab, startBrowser } = require("../../tests/web/page");

const now = () => performance.timeOrigin + performance.now();

/** Each round gives an object of figures. */
async function printMedians(rounds, measure) {
  const all = [];
  for (let round = 0; round < rounds; round++) all.push(await measure(round));
  for (const name of Object.keys(all[0])) {
    console.log(`${name}=${all.map((it) => it[name]).sort((a, b) => a - b)[rounds >> 1]}`);
  }
}

/** Gives the time from the line to the first of its text that fits, and that moment. */
async function timed(prompt, line, pattern) {
  const [start, from] = [now(), prompt.text.length];
  let end;
  const listen = () => (end ??= pattern.test(prompt.text.slice(from)) ? now() : undefined);
  prompt.child.stdout.on("data", listen);
  await prompt.type(line);
  prompt.child.stdout.off("data", listen);
  return { took: end - start, end };
}

/** In the page: `painted()` gives the time at which the next frame has been drawn. */
async function prepare() {
  const own = await import(document.querySelector("script").src.replace("main", "job"));
  const painted = () =>
    new Promise((resolve) =>
      requestAnimationFrame(() => setTimeout(() => resolve(performance.timeOrigin + performance.now()))),
    );
  const changed = (names, holds) => new Promise((resolve) => own.onChange(names, () => holds(own.job) && resolve()));
  const settled = (id) =>
    new Promise((resolve) => {
      const pane = document.getElementById(id);
      new MutationObserver(() => pane.hasAttribute("aria-busy") || resolve()).observe(pane, { attributes: true });
    });
  Object.assign(window, { painted, changed, settled });
}

async function withPage(browser, words, work) {
  const prompt = new Prompt(["--web", ...words]);
  try {
    const tab = await Tab.open(browser, await prompt.address());
    await tab.page.evaluate(prepare);
    await work(prompt, tab, tab.page);
    await tab.page.close();
  } finally {
    await prompt.quit();
  }
}

async function stops(prompt, tab, page) {
  await prompt.type(`break panes.c:${program("speed/panes.c").line("lap")}; run; wait; delete 0`);
  await tab.shows(tab.local("rank"), /4,096 values/);
  await printMedians(21, async () => {
    await page.evaluate(() => {
      const stop = window.changed(["stops"], () => true);
      const stacks = stop.then(() =>
        window.changed(["stacks"], (job) => job.stacks?.places[0]?.frame.set.size === 4096),
      );
      window.times = [stop, stacks, stop.then(() => window.settled("variables"))].map((it) => it.then(window.painted));
    });
    const { end } = await timed(prompt, "next", /\[0:4095\] stepped/);
    const [stop, stacks, locals] = (await page.evaluate(() => Promise.all(window.times))).map((it) => it - end);
    await tab.shows(".line.current .chip", "[0:4095]");
    return { stop, stacks, locals, where: (await timed(prompt, "where -tree", /#main#/)).took };
  });
}

async function heatMap(prompt, tab, page) {
  await prompt.type(`break bigarray.c:${program("speed/bigarray.c").line("look")}; run; wait`);
  await tab.plot("cells");
  await tab.enter("#array-row-length", "10000");
  await tab.shows("figcaption .nan", /^NaN at \(4\d+:4\d+, \d+:\d+\)$/);
  const redraw = async () => {
    const start = performance.timeOrigin + performance.now();
    document.getElementById("array-form").requestSubmit();
    return (await window.settled("pictures").then(window.painted)) - start;
  };
  for (const name of ["heat", "large"]) {
    await printMedians(11, async () => ({
      [`${name}_stats`]: (await timed(prompt, "stats cells", /nan=1/)).took,
      [name]: await page.evaluate(redraw),
    }));
    await page.click("#bottom-pane .enlarge");
    await page.evaluate(() => window.settled("pictures"));
  }
}

/** The longest gap between two frames while the pointer crosses the ranks, drags over them, and so changes the focus. */
async function manyRanks(prompt, tab, page) {
  await prompt.type("run; halt");
  await tab.shows("#legend", /straggler/);
  await page.evaluate(() => {
    let last = performance.now();
    const note = () => {
      window.gaps?.push(performance.now() - last);
      last = performance.now();
      requestAnimationFrame(note);
    };
    note();
  });
  const { x, y } = await page.locator("#rank-grid canvas").boundingBox();
  await printMedians(11, async (round) => {
    await page.evaluate(() => void (window.gaps = []));
    await page.mouse.move(x + 5, y + 5, { steps: 20 });
    await page.mouse.down();
    await page.mouse.move(x + 250, y + 100 + 10 * round, { steps: 20 });
    await page.evaluate(() => void (window.done = window.changed(["focus"], () => true).then(window.painted)));
    const start = now();
    await page.mouse.up();
    const focus = (await page.evaluate(() => window.done)) - start;
    await page.waitForSelector("#variables:not([aria-busy])");
    const gaps = (await page.evaluate(() => window.gaps)).sort((a, b) => a - b);
    return { usual_frame: gaps[gaps.length >> 1], longest_frame: gaps.at(-1), focus };
  });
}

async function main() {
  const [browser, built] = [await startBrowser(), (name) => program(name, "gcc").path];
  try {
    await withPage(browser, [built("speed/bigarray.c")], heatMap);
    await withPage(browser, ["-n", 4096, built("speed/panes.c")], stops);
    const launcher = `'${HPD}' as-simulation 800 125`;
    await withPage(browser, ["--listen", "127.0.0.1", "--launcher", launcher, built("idle.c")], manyRanks);
  } finally {
    await browser.close();
  }
}

main();
