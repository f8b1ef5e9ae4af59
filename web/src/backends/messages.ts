/** What travels as JSON. The Python package's dataclasses of the same names say what each field means. */

export type Point = [number, number];
export type Role = "auxiliary" | "fault" | "observation";

export interface Variable {
  name: string;
  title: string;
  description: string;
  kind: "chance" | "decision" | "utility";
  states: string[];
  state_titles: string[];
  arcs: { parent: string; lag: number; undecided: boolean }[];
  position: Point | null;
  number: { scale: "number" | "date" | "duration"; whole: boolean; formula: boolean; even: boolean } | null;
  static: boolean;
  role: Role;
  fault_states: string[];
  cost: number | null;
}

export interface Outline {
  kind: "network" | "markov" | "diagram" | "dynamic";
  title: string;
  description: string;
  variables: Variable[];
  parameters: [string, number][];
  cases: [string, Record<string, string>][];
  has_intervals: boolean;
}

export type Value = string | number;
export type Weights = Record<string, number>;
export interface Range {
  low: Value | null;
  high: Value | null;
}

export interface Case {
  evidence: Record<string, Value | Range>;
  likelihoods: Record<string, Weights>;
  do: Record<string, Value | Weights>;
  steps: number;
}

export interface Figures {
  mean: number | null;
  mean_error: number | null;
  low: number | null;
  median: number | null;
  high: number | null;
  edges: number[];
  masses: number[];
  points: [number, number][];
  below: number;
  above: number;
  settled: boolean;
}

export interface Rule {
  decision: string;
  sees: string[];
  rows: { given: string[]; choice: string; probability: number; utilities: number[] }[];
  left_out: number;
}

export interface Policy {
  expected_utility: number;
  error: number | null;
  utilities: Record<string, number>;
  rules: Rule[];
}

export interface Answer {
  log_evidence: number;
  marginals: Record<string, Weights>;
  exact: boolean;
  errors: Record<string, Weights>;
  numbers: Record<string, Figures>;
  policy: Policy | null;
  warnings: string[];
}

/** The texts typed into an editor that the model has not taken yet, by cell. */
export type Draft = Record<string, string>;

export interface View {
  case: Case;
  page: { pinned?: Case | null; drafts?: [string, Draft][]; selected?: string | null; mode?: Mode };
}

export type Mode = "observe" | "intervene" | "edit";

export interface Opened {
  model: Outline;
  revision: number;
  editable: boolean;
  folder: string | null;
  file: string | null;
  stem: string;
  saved: boolean;
  undo: string | null;
  redo: string | null;
  view: View;
}

export interface Definition {
  form: "table" | "noisy" | "formula" | "utility" | "decision" | "other";
  rows: Value[][];
  labels: string[];
  off: Record<string, string>;
  text: string;
}

export interface Reason {
  finding: string;
  without: number | null;
  surprise: number | null;
}

export interface Swing {
  variable: string;
  state: string | null;
  given: string;
  value: number;
  lowered: number;
  raised: number;
}

export interface Test {
  variable: string;
  value: number | null;
  error: number;
  cost: number | null;
}

export type Action = [name: string, named: Record<string, unknown>];
export type Question = Case & { revision: number };
export type Query = Question & { targets?: string[]; numbers: string[] };
type About = Question & { target: string; state: string | Range | null };
type Revision = { revision: number };
type Warned = { warnings: string[] };

/** Each route's request and its answer. */
export interface Routes {
  open: [object, Opened];
  query: [Query, Answer];
  interval: [Question & { target: string }, Warned & { states: Record<string, Point>; mean: Point | null }];
  why: [About, Warned & { answer: number | null; reasons: Reason[] }];
  sensitivity: [About, Warned & { answer: number; swings: Swing[] }];
  next: [Question & { targets?: string[] }, Warned & { tests: Test[] }];
  definition: [Revision & { variable: string }, Definition];
  remember: [View, object];
  edit: [Revision & { label: string; actions: Action[] }, Opened];
  undo: [Revision, Opened];
  redo: [Revision, Opened];
  save: [Revision & { name: string; accepted: string[] }, { losses: string[]; opened: Opened }];
}

/** A look-up that is safe for a variable named "constructor". */
export function own<T>(record: Record<string, T> | undefined, key: string): T | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}
