// What the page and hpd send each other. `../requests.rs` reads the requests, and `render/browser/` writes the rest.

/** The first number, the last, and the step. */
type Run = [number, number, number];
/** Null stands for all threads. */
type SetPart = { processes: Run[]; threads: Run[] | null };
type Members = { parts: SetPart[] };
type RankSet = Members & { label: string; brief: string; size: number };
type Place = { path: string; line: number; text: string };

type StateName = "failed" | "ended" | "not started" | "running" | "stopped" | "held" | "core" | "unreachable";
type Weight = "ended" | "along" | "halted" | "stopped" | "endedBadly" | "failed";
type Reason = { set: RankSet; weight: Weight; text: string; place: Place | null; isInFocus: boolean };
type JobNode = { name: string; ranges: [number, number][] };

interface JobState {
  programs: string[];
  states: { name: StateName; set: RankSet }[];
  nodes: JobNode[];
  focus: { text: string; set: RankSet; stopped: RankSet; canMove: boolean; canHalt: boolean };
  /** The weightiest first. */
  reasons: Reason[];
  hang: { text: string; isDeadlock: boolean } | null;
  canRun: boolean;
  isReplay: boolean;
  isGoingBack: boolean;
  isLive: boolean;
  isAttached: boolean;
  trapsNan: boolean;
  checksMemory: boolean;
  /** Like the next four, it grows when there is something to read again. This one is for stacks and values. */
  epoch: number;
  stops: number;
  runs: number;
  actionpoints: number;
  findings: number;
}

type LogEntry = { kind: string; rank: number | null; text: string };

interface News {
  /** Only the fields that have changed. */
  state: Partial<JobState>;
  output: LogEntry[];
  transcript: LogEntry[];
  isConsoleBusy: boolean;
  hasEnded: boolean;
}

type Frame = { set: RankSet; function: string; module: string | null; place: Place | null };
/** `number` is the frame's in the first of its threads. */
type CurrentFrame = { frame: Frame; number: number; scope: RankSet };

interface Stacks {
  /** Each branch is followed by those under it. */
  tree: { depth: number; frame: Frame }[];
  leftOut: number;
  /** Failures first, and then the rarest. */
  places: { frame: Frame; hasFailed: boolean }[];
  elsewhere: RankSet;
  /** Whose outermost frames are unknown. */
  partial: RankSet;
  failures: string;
}

type Step = { Name: string } | { Index: number };
type PartPath = { set: Members; expression: string | null; steps: Step[] };
type ValueClass = { set: RankSet; text: string; isMissing: boolean };
type Sparkline = ([number, number] | "nan" | null)[];

interface ValueRow {
  name: string;
  step: Step;
  type: string;
  expression: string | null;
  opens: boolean;
  length: number | null;
  canSet: boolean;
  /** The threads that have such a part. */
  set: RankSet;
  classCount: number;
  /** Empty if there is a summary. */
  classes: ValueClass[];
  summary: string | null;
  sparkline: Sparkline | null;
  digest: string;
}

type ValueGroup = { set: RankSet; text: string; level: number | null; isNan: boolean };
type Axis = { first: number; step: number; count: number };
type Span = { start: number; end: number };

interface PlotView {
  rowLength: number | null;
  window: Span[];
  size: [number, number];
  detail: "means" | "extremes" | "values";
}

interface Picture {
  set: RankSet;
  axes: Axis[];
  whole: Axis[];
  firstShown: number;
  columns: number;
  /** Base64 of two bytes for each cell. */
  levels: string;
  /** The same for each cell's least and greatest element. */
  extremes: string;
  texts: string[];
}

type Pictures = { scale: [number, number] | null; pictures: Picture[]; failures: string };
type ReportName = "waits" | "queues" | "findings" | "heap" | "leaks";
type ReportRow = { style: string; set: RankSet | null; text: string; place: Place | null };

interface WaitGraph {
  nodes: { set: RankSet; place: Place | null; centre: [number, number]; isSuspect: boolean; lines: string[] }[];
  /** An SVG path, and whether any one arrow of its node would do. */
  arrows: [string, boolean][];
  halfSize: [number, number];
  halfBox: [number, number];
  caption: string;
}

type SourceText = { name: string; first: number; total: number; lines: string[]; isNewer: boolean };

interface Actionpoint {
  id: number;
  kind: "breakpoint" | "barrier" | "watchpoint";
  text: string;
  notes: string;
  set: RankSet;
  askedLine: number | null;
  hits: number;
  isEnabled: boolean;
  condition: string | null;
  takesCondition: boolean;
  places: Place[];
}

type NoArguments = Record<string, never>;

/** Each request's arguments and reply. */
interface Reads {
  stacks: [NoArguments, Stacks];
  frames: [NoArguments, CurrentFrame[]];
  parts: [{ at: PartPath; from: number }, { rows: ValueRow[]; next: number | null; failures: string }];
  value: [{ at: PartPath }, ValueRow];
  classes: [{ at: PartPath; from: number }, { classes: ValueClass[]; next: number | null }];
  colours: [{ expression: string }, ValueGroup[]];
  pictures: [{ expression: string; set: Members; view: PlotView }, Pictures];
  report: [{ which: ReportName }, { rows: ReportRow[]; graphs: WaitGraph[] }];
  source: [{ path: string; line: number }, SourceText];
  highlighting: [{ path: string; line: number }, [number, string][][]];
  find: [{ text: string }, { files: { path: string; text: string }[]; functions: { name: string; text: string }[] }];
  locate: [{ function: string | null }, Place | null];
  actionpoints: [NoArguments, { listed: Actionpoint[]; leftOut: number }];
  complete: [{ line: string }, { before: string; candidates: string[] }];
}

type Motion = "continue" | "step" | "next" | "finish";

/** The reply to each is a remark for the user, or null. */
interface Actions {
  run: NoArguments;
  move: { motion: Motion; isAlone: boolean };
  goBack: NoArguments;
  halt: NoArguments;
  end: NoArguments;
  focusText: { text: string };
  focus: { set: Members };
  pickFrame: { set: Members; depth: number };
  assign: { set: Members; target: string; value: string };
  addActionpoint: {
    kind: string;
    target: string | { path: string; line: number };
    set?: string;
    condition?: string;
    stopsAll?: boolean;
  };
  deleteActionpoint: { id: number };
  enableActionpoint: { id: number; isEnabled: boolean };
  setCondition: { id: number; condition: string };
  trapNan: { isOn: boolean };
  command: { line: string };
  interrupt: NoArguments;
}
