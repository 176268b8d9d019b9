// Starts hpd with --web, and works its page in headless Chromium.
"use strict";

const assert = require("node:assert/strict");
const { spawn } = require("node:child_process");
const { once } = require("node:events");

const { chromium } = require("playwright-core");

const { HPD, PATIENCE, eventually, home } = require("../setup");

/** The prompt, through pipes. */
class Prompt {
  constructor(words, place = home()) {
    this.place = place;
    this.child = spawn(HPD, words.map(String), place);
    this.child.stdin.on("error", () => {});
    this.ended = once(this.child, "exit");
    [this.text, this.read] = ["", 0];
    for (const stream of [this.child.stdout, this.child.stderr]) stream.on("data", (data) => (this.text += data));
  }

  /** Waits for it in what has come since the last one. */
  async says(pattern) {
    const found = await eventually("the text", () => pattern.exec(this.text.slice(this.read))).catch(() =>
      assert.fail(`no ${pattern} in:\n${this.text.slice(this.read)}`),
    );
    this.read += found.index + found[0].length;
    return found;
  }

  async address() {
    this.url ??= (await this.says(/http:\/\/127\.0\.0\.1:\d+\/\?token=\w{32}/))[0];
    return this.url;
  }

  /** Returns when the line has run, with what it printed. */
  async type(line) {
    this.read = this.text.length;
    this.child.stdin.write(`${line}\necho line-has-run\n`);
    return (await this.says(/^([^]*?)line-has-run\n/))[1];
  }

  /** Gives the exit status. */
  async quit() {
    this.child.stdin.end();
    this.child.kill("SIGINT");
    return (await this.ended)[0];
  }
}

/** One tab. Any error in it, and any request to elsewhere, is a fault. */
class Tab {
  static async open(browser, url, options = {}) {
    const context = await browser.newContext({ viewport: { width: 1366, height: 768 }, ...options });
    const [page, faults] = [await context.newPage(), []];
    page.setDefaultTimeout(PATIENCE);
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on(
      "console",
      (it) => it.type() === "error" && !/^WebSocket connection/.test(it.text()) && faults.push(it.text()),
    );
    page.on("request", (it) => new URL(it.url()).host !== new URL(url).host && faults.push(`it fetched ${it.url()}`));
    const tab = Object.assign(new Tab(), { page, faults, received: 0 });
    page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => (tab.received += payload.length)));
    await page.goto(url);
    await page.waitForSelector("body[data-link=open]");
    return tab;
  }

  /** The text that the user sees in each match, with single blanks. */
  texts(selector) {
    return this.page.$$eval(selector, (all) =>
      all.map((it) => (it.innerText ?? it.textContent).replace(/\s+/g, " ").trim()),
    );
  }

  /** Waits until the matches, joined by bars, have this text or fit this pattern. */
  async shows(selector, wanted) {
    let text;
    const fits = async () => {
      text = (await this.texts(selector)).join(" | ");
      return typeof wanted === "string" ? text === wanted : wanted.test(text);
    };
    await eventually(selector, fits).catch(() =>
      assert.fail(`${selector} has "${text}", not ${wanted}\n${this.faults}`),
    );
  }

  /** One of the buttons that move the job, once it can be used. */
  control(name) {
    return this.page.click(`#control-${name}`);
  }

  async enter(selector, text) {
    await this.page.fill(selector, text);
    await this.page.press(selector, "Enter");
  }

  async focusOn(set) {
    await this.enter("#focus", set);
    await this.shows("#prompt", `${set}>`);
  }

  async command(line) {
    await this.page.click("#console-tab");
    await this.page.waitForSelector("#interrupt", { state: "hidden" });
    await this.enter("#command", line);
  }

  clickLine(number, options) {
    return this.page.click(`.line[data-line="${number}"] .number`, options);
  }

  async breakAt(number) {
    await this.clickLine(number);
    await this.page.waitForSelector(`.line[data-line="${number}"].enabled`);
  }

  /** Fills in the dialog that is open, by the labels of its fields, and waits until it has closed. */
  async submit(fields) {
    for (const [label, value] of Object.entries(fields)) {
      const control = this.page.locator("dialog label", { hasText: new RegExp(`^${label}`) }).locator("input, select");
      await (value === true ? control.check() : label === "Kind" ? control.selectOption(value) : control.fill(value));
    }
    await this.page.click("dialog .main");
    await this.page.waitForSelector("dialog", { state: "detached" });
  }

  async add(fields) {
    await this.page.click("#add-actionpoint");
    await this.submit(fields);
  }

  /** The selector of a variable's row, by the names that lead to it. */
  local(...steps) {
    return `[data-key="locals/${steps.join("/")}"]`;
  }

  /** Adds a watch, and waits for its value. */
  async watch(expression, wanted) {
    await this.enter("#watch", expression);
    await this.shows(`[data-key=${JSON.stringify(`watch ${expression}`)}] .value`, wanted);
  }

  /** Uses one of the buttons that a variable's row offers under the pointer. */
  async offer(row, label) {
    await this.page.hover(row);
    await this.page.click(`${row} .actions >> text="${label}"`);
  }

  async plot(expression, kind = "") {
    await this.page.click("#arrays-tab");
    await this.page.selectOption("#array-kind", kind);
    await this.enter("#array-expression", expression);
  }
}

const startBrowser = () => chromium.launch({ executablePath: "/usr/bin/chromium" });

module.exports = { Prompt, Tab, startBrowser };
