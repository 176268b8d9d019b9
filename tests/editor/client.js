// Drives hpd dap with VS Code's own test client, and holds every message from it to the protocol's schema.
"use strict";

const assert = require("node:assert/strict");
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const fs = require("node:fs");
const path = require("node:path");
const { test } = require("node:test");

const { DebugClient } = require("@vscode/debugadapter-testsupport");
const Ajv = require("ajv-draft-04");

const { HPD, TARGET, eventually, home } = require("../setup");

const schema = JSON.parse(fs.readFileSync(path.join(TARGET, "editor-clients/debugProtocol.json"), "utf8"));
const validator = new Ajv({ strict: false, validateFormats: false }).addSchema(schema, "dap");

/** What is wrong with a message, or undefined. */
function schemaFault(message) {
  const capital = (word) => word[0].toUpperCase() + word.slice(1);
  const name =
    message.type === "event"
      ? `${capital(message.event)}Event`
      : message.success
        ? `${capital(message.command)}Response`
        : "ErrorResponse";
  const validate = validator.getSchema(`dap#/definitions/${name}`);
  if (!validate) return `the schema has no ${name}`;
  return validate(message) ? undefined : `${validator.errorsText(validate.errors)} in ${JSON.stringify(message)}`;
}

class Editor extends DebugClient {
  constructor(place = home()) {
    super(HPD, "dap", "hpd");
    this.place = place;
    this.adapter = spawn(HPD, ["dap"], { ...place, stdio: ["pipe", "pipe", "inherit"] });
    this.adapter.stdin.on("error", () => {});
    this.ended = once(this.adapter, "exit");
    this.messages = [];
    this.unread = [];
    this.faults = [];
    this.connect(this.adapter.stdout, this.adapter.stdin);
  }

  /** The client calls this with the text of each message. */
  dispatch(text) {
    const message = JSON.parse(text);
    this.messages.push(message);
    const fault = message.seq === this.messages.length ? schemaFault(message) : `${text} is out of sequence`;
    if (fault) this.faults.push(fault);
    if (message.type === "event") this.unread.push(message);
    super.dispatch(text);
  }

  async ask(command, args) {
    return (await this.send(command, args)).body;
  }

  async refuses(command, args, pattern) {
    await assert.rejects(this.send(command, args), pattern);
  }

  /** The body of the oldest such event that has not been taken. */
  async event(name, isWanted = () => true) {
    const found = await eventually(`a ${name} event; the console has:\n${this.output()}`, () =>
      this.unread.find((it) => it.event === name && isWanted(it.body)),
    );
    this.unread.splice(this.unread.indexOf(found), 1);
    return found.body;
  }

  forgetEvents() {
    this.unread = [];
  }

  output(category) {
    const events = this.messages.filter((it) => it.event === "output" && (!category || it.body.category === category));
    return events.map((it) => it.body.output).join("");
  }

  /** Up to the point at which breakpoints are set. */
  async open(request, configuration, settings = {}) {
    await this.ask("initialize", { adapterID: "hpd", supportsInvalidatedEvent: true, ...settings });
    await this.ask(request, configuration);
    await this.event("initialized");
  }

  /** Each breakpoint is a marker, or has one as `at`. */
  async breakAt(program, ...all) {
    const each = (it) => (typeof it === "string" ? { line: program.line(it) } : { ...it, line: program.line(it.at) });
    return (await this.ask("setBreakpoints", { source: { path: program.source }, breakpoints: all.map(each) }))
      .breakpoints;
  }

  /** Runs all ranks to one marker, and gives their frame. */
  async runTo(program, marker, configuration = {}) {
    const ranks = configuration.ranks || 4;
    await this.open("launch", { program: program.path, ranks, ...configuration });
    await this.breakAt(program, marker);
    await this.ask("configurationDone");
    const [row] = await this.rows(
      new RegExp(`^\\[0${ranks > 1 ? `:${ranks - 1}` : ""}\\] .*:${program.line(marker)}$`),
    );
    this.forgetEvents();
    return this.frame(row);
  }

  /** Waits until there is a row for each pattern, and gives their ids. */
  async rows(...patterns) {
    let names;
    const matching = async () => {
      const { threads } = await this.ask("threads");
      names = threads.map((row) => row.name);
      return (
        names.length === patterns.length &&
        patterns.every((it, at) => it.test(names[at])) &&
        threads.map((row) => row.id)
      );
    };
    return eventually("the rows", matching).catch(() =>
      assert.fail(`the rows are ${names.join("; ")}\n${this.output()}`),
    );
  }

  /** The one that an editor would show, with the handles of its row and of its locals. */
  async frame(threadId, skipped = 0) {
    const frame = (await this.ask("stackTrace", { threadId })).stackFrames.filter((it) => it.source)[skipped];
    const { scopes } = await this.ask("scopes", { frameId: frame.id });
    return { ...frame, threadId, variablesReference: scopes[0].variablesReference };
  }

  async children(parent, page = {}) {
    const { variables } = await this.ask("variables", { variablesReference: parent.variablesReference, ...page });
    return new Map(variables.map((it) => [it.name, it]));
  }

  /** What these names lead to, one within the other. */
  async child(parent, ...names) {
    for (const name of names) {
      const children = await this.children(parent);
      parent = children.get(name) || assert.fail(`no ${name} among ${[...children.keys()]}`);
    }
    return parent;
  }

  async values(parent, page) {
    return Object.fromEntries([...(await this.children(parent, page))].map(([name, it]) => [name, it.value]));
  }

  evaluate(frame, expression, context = "watch") {
    return this.ask("evaluate", { expression, context, frameId: frame && frame.id });
  }

  async type(frame, line) {
    return (await this.evaluate(frame, line, "repl")).result;
  }

  /** As an editor that crashes would. */
  async vanish() {
    this.adapter.stdin.end();
    assert.deepEqual(await this.ended, [0, null]);
    assert.deepEqual(this.faults, []);
  }
}

/** A test with an editor of its own, which goes at the end. */
function editorTest(name, work) {
  test(name, { timeout: 180000 }, async () => {
    const editor = new Editor();
    try {
      await work(editor);
    } finally {
      await editor.vanish();
    }
  });
}

module.exports = { Editor, editorTest, schemaFault };
