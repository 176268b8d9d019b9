// Makes docs/browser.png.
"use strict";

const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

const { PROJECT, home, program } = require("../setup");
const { Prompt, Tab, startBrowser } = require("./page");

async function main() {
  const [place, marked] = [home(), program("web/waves.c")];
  fs.writeFileSync(path.join(place.cwd, "waves.c"), fs.readFileSync(marked.source, "utf8").replace(/ \/\* @.*/g, ""));
  execFileSync("mpicc.mpich", ["-g", `-fdebug-prefix-map=${place.cwd}=.`, "waves.c", "-o", "waves", "-lm"], place);
  const prompt = new Prompt(["--web", "-n", 8, "./waves"], place);
  const browser = await startBrowser();
  try {
    const tab = await Tab.open(browser, await prompt.address(), { deviceScaleFactor: 1.5 });
    await prompt.type(`break waves.c:${marked.line("odd")}; break waves.c:${marked.line("reduce")}; run; wait`);
    await tab.plot("height");
    await tab.shows("figcaption .nan", /NaN/);
    await tab.page.focus("#source");
    await tab.page.waitForSelector(".line .k");
    await tab.page.screenshot({ path: path.join(PROJECT, "docs/browser.png") });
  } finally {
    await Promise.all([browser.close(), prompt.quit()]);
  }
}

main();
