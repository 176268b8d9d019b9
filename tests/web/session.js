// Gives each test its prompts and tabs, and ends them all with it. A failure leaves a screenshot.
"use strict";

const assert = require("node:assert/strict");
const path = require("node:path");
const { after, test } = require("node:test");

const { TARGET } = require("../setup");
const { Prompt, Tab, startBrowser } = require("./page");

let browser;
after(async () => (await browser)?.close());

function webTest(name, work) {
  test(name, { timeout: 240000 }, async () => {
    const [prompts, tabs] = [[], []];
    const start = (words, place) => prompts[prompts.push(new Prompt(words, place)) - 1];
    const open = async (url, options) =>
      tabs[tabs.push(await Tab.open(await (browser ??= startBrowser()), url, options)) - 1];
    /** Starts hpd with --web and these words, and opens its page. */
    const launch = async (...words) => {
      const prompt = start(["--web", ...words]);
      const tab = await open(await prompt.address());
      return { prompt, tab, page: tab.page };
    };
    try {
      await work({ start, open, launch });
      assert.deepEqual(
        tabs.flatMap((tab) => tab.faults),
        [],
      );
    } catch (error) {
      await tabs[0]?.page.screenshot({ path: path.join(TARGET, `screenshots/failed ${name.slice(0, 30)}.png`) });
      throw error;
    } finally {
      await Promise.all([...tabs.map((tab) => tab.page.context().close()), ...prompts.map((prompt) => prompt.quit())]);
    }
  });
}

module.exports = { webTest };
