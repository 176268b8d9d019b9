// Compiles the programs that the tests debug, and gives each test a home of its own.
"use strict";

const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");

const PROJECT = path.resolve(__dirname, "..");
const TARGET = path.resolve(PROJECT, process.env.CARGO_TARGET_DIR || "target");
const HPD = process.env.HPD || path.join(TARGET, "debug/hpd");
const SCRATCH = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "hpd-node-")));
process.on("exit", () => fs.rmSync(SCRATCH, { recursive: true, force: true }));

/** For anything to come true, in milliseconds. */
const PATIENCE = 1000 * Number(process.env.HPD_TEST_PATIENCE ?? 60);
const built = new Map();

/** `source` is relative to tests/programs. `line` finds a marker comment. */
function program(source, compiler) {
  const file = path.resolve(PROJECT, "tests/programs", source);
  const key = `${compiler} ${file}`;
  if (compiler && !built.has(key)) {
    const directory = fs.mkdtempSync(path.join(SCRATCH, "build-"));
    built.set(key, path.join(directory, path.parse(file).name));
    const [command, ...flags] = compiler.split(" ");
    execFileSync(command, [...flags, "-g", "-O0", "-w", "-pthread", file, "-o", built.get(key), "-lm"], {
      cwd: directory,
    });
  }
  const line = (marker) => {
    const index = fs
      .readFileSync(file, "utf8")
      .split("\n")
      .findIndex((text) => new RegExp(`@${marker}\\b`).test(text));
    if (index < 0) throw new Error(`${source} has no marker @${marker}`);
    return index + 1;
  };
  return { path: built.get(key), source: file, line };
}

/** Options for a child process that touches nothing of the user's. */
function home() {
  const cwd = fs.mkdtempSync(path.join(SCRATCH, "home-"));
  const env = { ...process.env, HOME: cwd, XDG_STATE_HOME: cwd, TMPDIR: cwd, HYDRA_IFACE: "lo" };
  for (const name of ["PBS_NODEFILE", "DEBUGINFOD_URLS", "HPD_LOG", "HPD_LOG_FILE"]) delete env[name];
  for (const name of [
    "ALLOW_RUN_AS_ROOT",
    "ALLOW_RUN_AS_ROOT_CONFIRM",
    "MCA_rmaps_base_oversubscribe",
    "MCA_mpi_yield_when_idle",
  ]) {
    env[`OMPI_${name}`] = "1";
  }
  return { cwd, env: { ...env, OMPI_MCA_oob_tcp_if_include: "lo", OMPI_MCA_btl: "self,vader" } };
}

/** Waits until `probe` gives something, and gives that. */
async function eventually(what, probe) {
  for (const limit = Date.now() + PATIENCE; Date.now() < limit;) {
    const found = await probe();
    if (found) return found;
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  throw new Error(`never came true: ${what}`);
}

/** What `read` gives of a process, or `otherwise` if that has gone. */
function unlessGone(read, otherwise) {
  try {
    return read();
  } catch (error) {
    if (["ENOENT", "ESRCH"].includes(error.code)) return otherwise;
    throw error;
  }
}

const fromProc = (pid, name) => unlessGone(() => fs.readFileSync(`/proc/${pid}/${name}`, "utf8").trim(), "");

/** A letter such as R, S or t. It is empty for a process that has ended. */
const stateOf = (pid) => fromProc(pid, "stat").split(") ").pop().slice(0, 1).replace("Z", "");

function descendants(pid) {
  const children = (task) => fromProc(pid, `task/${task}/children`).split(" ").filter(Boolean);
  const tasks = unlessGone(() => fs.readdirSync(`/proc/${pid}/task`), []);
  return tasks.flatMap(children).flatMap((child) => [child, ...descendants(child)]);
}

module.exports = { HPD, PATIENCE, PROJECT, TARGET, descendants, eventually, fromProc, home, program, stateOf };
