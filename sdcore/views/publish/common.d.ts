export type Value = number | boolean;

export interface Options {
  /** Picks the random draws. */
  seed?: number | bigint;
  /** Which member of an ensemble to take the random draws of; 0 by default. */
  run?: number | bigint;
  /** They are made in the order of `about.scenarios`. */
  scenarios?: readonly Scenario[];
}

export interface Simulation {
  time: Float64Array;
  series: Map<Output, Float64Array>;
  /** Why a `while` line ended the run early, if one did. */
  stopped: string | null;
}

export interface Entry {
  key: string;
  name: string;
  /** Of an array's elements, in order. */
  labels: string[] | null;
  units: string;
  doc: string;
}

/** Run the model. An array has all its elements for the first time, then for the next. */
export function run<Key extends Output = Output>(
  inputs?: Inputs | Map<string, Value | ArrayLike<number>>,
  options?: Options & { outputs?: readonly Key[] },
): Pick<Results, "time" | (Key extends "time" ? "time_" & keyof Results : Key & keyof Results)>;

/** As `run`, and says whether the model stopped early. */
export function simulate(
  inputs?: Inputs | Map<string, Value | ArrayLike<number>>,
  options?: Options & { outputs?: readonly Output[] },
): Simulation;

/** The values that all inputs have at the start of such a run, before scenarios change them. */
export function values(
  inputs?: Inputs | Map<string, Value | ArrayLike<number>>,
  options?: Options,
): Map<string, Float64Array>;

export const about: {
  inputs: Entry[];
  outputs: Entry[];
  scenarios: { name: Scenario; doc: string }[];
  time: Float64Array;
  timeUnits: string;
  /** Along time, in milliseconds since 1970 (UTC), if the model has dates. */
  dates: Float64Array | null;
  seed: number;
  /** Whether the seed and the run's number matter. */
  random: boolean;
};
