// Installs the packaged extension in a real VS Code, and does in Chromium what the manual tells a newcomer to do.
"use strict";

const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");

const { chromium } = require("playwright-core");

const { HPD, PROJECT, TARGET, descendants, eventually, fromProc, home, stateOf } = require("../setup");

const SERVER = path.join(TARGET, "editor-clients/code-server/bin");
const SCREENSHOTS = path.join(TARGET, "screenshots");
const SETTINGS = {
  "remote.autoForwardPorts": false,
  "security.workspace.trust.enabled": false,
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "debug.toolBarLocation": "commandCenter",
};

/** The manual's own launch.json, beside an example that is built as `app`. */
function workspace(directory, example) {
  const manual = fs.readFileSync(path.join(PROJECT, "docs/editors.md"), "utf8");
  const configuration = manual.match(/^ {4}\{\n[^]*?^ {4}\}\n/m)[0];
  assert.ok(configuration.trim().split("\n").length < 10);
  fs.mkdirSync(path.join(directory, ".vscode"), { recursive: true });
  fs.writeFileSync(path.join(directory, ".vscode/launch.json"), configuration);
  fs.copyFileSync(path.join(PROJECT, "examples", example), path.join(directory, example));
  execFileSync(example.endsWith(".c") ? "mpicc.mpich" : "mpif90.mpich", ["-g", "-O0", example, "-o", "app"], {
    cwd: directory,
  });
}

async function startServer(place, hpd) {
  const env = { ...place.env, PATH: `${SERVER}:${place.env.PATH}` };
  const own = ["--user-data-dir", path.join(place.cwd, "data"), "--extensions-dir", path.join(place.cwd, "extensions")];
  for (const scope of ["data/User", "data/Machine"].map((it) => path.join(place.cwd, it))) {
    fs.mkdirSync(scope, { recursive: true });
    fs.writeFileSync(path.join(scope, "settings.json"), JSON.stringify({ ...SETTINGS, "hpd.path": hpd }));
  }
  execFileSync("code-server", [...own, "--install-extension", path.join(TARGET, "hpd.vsix")], { env });
  const quiet = ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"];
  const server = spawn("code-server", [...own, ...quiet, "--auth", "none", "--bind-addr", "127.0.0.1:0"], { env });
  let log = "";
  for (const stream of [server.stdout, server.stderr]) stream.on("data", (text) => (log += text));
  return {
    server,
    address: await eventually("the server listens", () => (log.match(/http:\/\/127\.0\.0\.1:\d+/) || [])[0]),
  };
}

/** What a user does and sees. */
function user(page) {
  const rowOf = (pane, text) => page.locator(`${pane} .monaco-list-row`, { hasText: text }).first();
  return {
    page,
    row: (text) => rowOf(".debug-call-stack", text),
    variable: (text) => rowOf(".debug-variables", text),
    lineNumber: (line) => page.locator(".editor-instance .line-numbers", { hasText: new RegExp(`^${line}$`) }),
    shoot: (name) => page.screenshot({ path: path.join(SCREENSHOTS, `${name}.png`) }),
    async breakAt(line) {
      // The margin offers a breakpoint only once the extension is known.
      await eventually("the margin offers a breakpoint", async () => {
        const box = await this.lineNumber(line).boundingBox();
        if (box) await page.mouse.move(box.x - 9, box.y + box.height / 2 + Math.random(), { steps: 2 });
        return page.locator(".editor-instance .codicon-debug-hint").isVisible();
      });
      await page.mouse.down();
      await page.mouse.up();
      await page.locator(".editor-instance .codicon-debug-breakpoint").waitFor();
    },
    async hover(text) {
      const box = await page.locator(".editor-instance .view-line span span", { hasText: text }).first().boundingBox();
      await page.mouse.move(box.x + box.width / 2, box.y + box.height / 2, { steps: 4 });
    },
    async type(line) {
      await page.locator(".repl-input-wrapper").click();
      await page.keyboard.insertText(line);
      await page.keyboard.press("Enter");
    },
    async makeRoom() {
      const box = await page.locator(".part.sidebar").boundingBox();
      await page.mouse.move(box.x + box.width, 400);
      await page.mouse.down();
      await page.mouse.move(480, 400, { steps: 4 });
      await page.mouse.up();
      await page.locator(".pane-header", { hasText: "Watch" }).click();
    },
  };
}

function inVsCode(name, example, work, hpd = HPD) {
  test(name, { timeout: 300000 }, async () => {
    const place = home();
    const folder = path.join(place.cwd, "work");
    workspace(folder, example);
    const { server, address } = await startServer(place, hpd);
    const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
    const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
    const page = await browser.newPage({ viewport: { width: 1366, height: 768 } });
    page.setDefaultTimeout(60000);
    try {
      await page.route(
        (url) => url.hostname !== "127.0.0.1",
        (route) => route.abort(),
      );
      await page.goto(`${address}/?folder=${folder}`);
      await page.locator(".explorer-folders-view .monaco-list-row", { hasText: example }).dblclick();
      await user(page).lineNumber(1).waitFor();
      await work(user(page));
      const isOfJob = (pid) => ["app", "hpd"].includes(fromProc(pid, "comm"));
      const job = descendants(server.pid).filter(isOfJob);
      assert.equal(job.length > 4, hpd === HPD);
      await page.keyboard.press("Shift+F5");
      await eventually("Stop ends the job", () => !job.some(stateOf));
    } catch (error) {
      await user(page).shoot("failure");
      throw error;
    } finally {
      await browser.close();
      const own = descendants(server.pid);
      server.kill();
      await once(server, "exit");
      own.filter(stateOf).forEach((pid) => process.kill(Number(pid)));
    }
  });
}

inVsCode("a breakpoint, steps, a hover, the focus and a deadlock", "deadlock.c", async (it) => {
  await it.breakAt(9);
  await it.page.keyboard.press("F5");
  await it.variable("[0] 100 | [1] 101 | [2] 102 | [3] 103").waitFor();
  await it.makeRoom();
  await it.page.keyboard.press("F10");
  await it.row("[1:3] neighbour_load deadlock.c:11").waitFor();
  await it.row("[0] neighbour_load deadlock.c:10").waitFor();
  await it.hover(/^\s*source\b/);
  await it.page.locator(".debug-hover-widget", { hasText: "-1" }).waitFor();
  await it.shoot("step");
  await it.type("focus [2]");
  await it.variable(/^load =\s*102$/).waitFor();
  await it.shoot("focus");
  await it.type("focus [all]");
  await it.row("[0] neighbour_load deadlock.c:10").waitFor();
  await it.page.keyboard.press("F5");
  await it.page.locator(".exception-widget", { hasText: "likely cause: rank 3 sent to rank 0" }).waitFor();
  await it.row("[1:3] main deadlock.c:24").waitFor();
  await it.variable(/^source =\s*2$/).waitFor();
  await it.shoot("deadlock");
});

inVsCode("a Fortran array opens by rank, column and element", "nan.f90", async (it) => {
  await it.breakAt(19);
  await it.page.keyboard.press("F5");
  await it.variable("[0] 0 | [1] 1 | [2] 2 | [3] 3").waitFor();
  await it.makeRoom();
  for (const name of [/^potential/, /^\[2\] =/, /^\(:,1\)/]) await it.variable(name).click();
  await it.variable(/^\(201,1\) =\s*-?0\.\d+/).waitFor();
  await it.shoot("array");
});

const withoutHpd = async (it) => {
  await it.breakAt(9);
  await it.page.keyboard.press("F5");
  await it.page.getByText("name it in the setting hpd.path").first().waitFor();
};
inVsCode("a missing hpd is told", "deadlock.c", withoutHpd, "absent-hpd");
