// Who may reach the page, what they may read, and that the program's text stays text.
"use strict";

const assert = require("node:assert/strict");
const { once } = require("node:events");
const fs = require("node:fs");
const http = require("node:http");
const net = require("node:net");
const path = require("node:path");

const { home, program } = require("../setup");
const { webTest } = require("./session");

const idle = () => program("idle.c", "gcc");
const UPGRADE = {
  Connection: "Upgrade",
  Upgrade: "websocket",
  "Sec-WebSocket-Version": "13",
  "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
};

const statusOf = (port, target, headers = {}, method = "GET") =>
  new Promise((resolve, reject) => {
    const request = http.request({ host: "127.0.0.1", port, path: target, headers, method, agent: false });
    request.on("response", (response) => resolve(response.resume().statusCode)).on("error", reject);
    request.on("upgrade", (response, link) => (link.destroy(), resolve(response.statusCode))).end();
  });

/** Sends each on a socket of the page's own, and gives the errors. */
const errorsOf = (page, messages) =>
  page.evaluate(async (messages) => {
    const socket = new WebSocket(`ws://${location.host}/${location.search.split("=")[1]}/socket`);
    await new Promise((resolve) => (socket.onopen = resolve));
    const errors = [];
    for (const message of messages) {
      socket.send(typeof message === "string" ? message : JSON.stringify({ ask: [errors.length, message] }));
      const reply = await new Promise(
        (resolve) => (socket.onmessage = ({ data }) => JSON.parse(data).news || resolve(JSON.parse(data))),
      );
      errors.push(reply.error ?? reply.complaint);
    }
    return errors;
  }, messages);

webTest("a request without the token, or from another origin or host, is refused", async ({ launch }) => {
  const { prompt, tab } = await launch(idle().path);
  const { port, searchParams } = new URL(prompt.url);
  const [token, wrong] = [searchParams.get("token"), "0".repeat(32)];
  for (const [wanted, ...request] of [
    [200, `/?token=${token}`, { Host: `localhost:${port}` }],
    [200, `/${token}/main.js`],
    [101, `/${token}/socket`, { ...UPGRADE, Origin: `http://127.0.0.1:${port}` }],
    [403, "/"],
    [403, "/main.js"],
    [403, `/${wrong}/main.js`],
    [403, `/${wrong}/socket`, UPGRADE],
    [403, `/${token}/socket`, { ...UPGRADE, Origin: "http://127.0.0.1:1" }],
    [403, `/?token=${token}`, { Host: "elsewhere.example" }],
    [404, `/${token}/../../Cargo.toml`],
    [400, `/${token}/socket`],
    [400, `/?token=${token}`, {}, "POST"],
  ]) {
    assert.equal(await statusOf(port, ...request), wanted, JSON.stringify(request));
  }
  const listening = fs
    .readFileSync("/proc/net/tcp", "utf8")
    .split("\n")
    .map((line) => line.trim().split(/\s+/));
  const own = listening.filter(
    ([, local, , state]) => state === "0A" && parseInt(local.split(":")[1], 16) === Number(port),
  );
  assert.deepEqual(
    own.map((it) => it[1].split(":")[0]),
    ["0100007F"],
  );

  const site = http
    .createServer((_, response) => response.end("<p>another site"))
    .listen(0, "127.0.0.1")
    .unref();
  await once(site, "listening");
  const stranger = await tab.page.context().newPage();
  await stranger.goto(`http://127.0.0.1:${site.address().port}/`);
  const tryIt = (url) =>
    new Promise((resolve) =>
      Object.assign(new WebSocket(url), { onopen: () => resolve("open"), onerror: () => resolve("refused") }),
    );
  assert.equal(await stranger.evaluate(tryIt, `ws://127.0.0.1:${port}/${token}/socket`), "refused");
});

webTest("idle connections and bad messages harm nothing, and only sources are served", async ({ launch }) => {
  const { prompt, tab, page } = await launch("-n", 2, idle().path);
  const { port, pathname, search } = new URL(prompt.url);
  const idlers = Array.from({ length: 200 }, () => net.connect(port, "127.0.0.1").on("error", () => {}));
  await Promise.all(idlers.map((it) => once(it, "connect")));
  assert.equal(await statusOf(port, pathname + search), 200);
  idlers.forEach((it) => it.destroy());
  const secret = path.join(prompt.place.cwd, "secret.c");
  fs.writeFileSync(secret, "int secret;\n");
  await prompt.type("break main; run; wait");
  const all = { parts: [{ processes: [[0, 1, 1]], threads: null }] };
  const view = { rowLength: null, window: [], size: [2 ** 40, 2 ** 40], detail: "means" };
  const cases = [
    [{ read: { source: { path: secret, line: 1 } } }, /only the source files that the debug information names/],
    [{ read: { highlighting: { path: secret, line: 1 } } }, /only the source files/],
    [{ read: { source: { path: `${idle().source}/../ring.c`, line: 1 } } }, /only the source files/],
    [{ read: { pictures: { expression: "rank", set: all, view } } }, /at most 64 pictures/],
    [{ read: { value: { at: { set: all, expression: "(".repeat(100000), steps: [] } } } }, /./],
    [{ action: { focus: { set: { parts: [{ processes: [[0, 2 ** 32 - 1, 2]], threads: null }] } } } }, /too scattered/],
    [{ action: { setCondition: { id: 9, condition: "1" } } }, /no actionpoint 9/],
    [{ read: { absent: {} } }, /unknown variant/],
    ["[".repeat(100000), /cannot read a message/],
  ];
  const errors = await errorsOf(
    page,
    cases.map(([message]) => message),
  );
  cases.forEach(([, why], at) => assert.match(errors[at] ?? "", why));
  await tab.control("Next");
  await tab.shows("#status", /^\[0:1\] stepped/);
});

webTest("markup in strings, output, file names and symbols stays text", async ({ launch }) => {
  const [name, original] = [`<img src=x onerror=window.ran=1>"; quit; '#.c`, program("web/markup.c")];
  const source = path.join(home().cwd, name);
  fs.copyFileSync(original.source, source);
  const { tab, page } = await launch("-n", 2, program(source, "gcc").path);
  const markup = /<img src=x onerror=\\?"?window\.ran=1/;
  await tab.shows("#source-name", name);
  await tab.breakAt(original.line("spoken"));
  await tab.control("Run");
  await tab.shows("#status", /^\[0:1\] breakpoint 0/);
  await tab.shows("#stacks .text", "main | <img src=x onerror=window.ran=1> | speak");
  await tab.shows("#output > div", /<script>window\.ran=1<\/script> \\u\{1b\}\[2J/);
  await tab.watch('"<b>bold</b>"', '"<b>bold</b>"');
  await tab.command("where; print text");
  for (const view of ["#program", "#status", "#legend", "#locals", "#actionpoints", "#source", "#transcript .reply"]) {
    await tab.shows(view, markup);
  }
  await page.click("#find");
  await tab.shows("dialog [role=option]", markup);
  assert.deepEqual(await page.evaluate(() => [window.ran, document.querySelectorAll("body :is(img, script)").length]), [
    undefined,
    0,
  ]);
  // Should a view ever try to make markup of a string, the browser refuses.
  await assert.rejects(
    page.evaluate(() => (document.body.innerHTML = "<b></b>")),
    /TrustedHTML/,
  );
  tab.faults = tab.faults.filter((it) => !/TrustedHTML/.test(it));
});
