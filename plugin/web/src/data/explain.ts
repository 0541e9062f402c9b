// The JSON of `explain` and `diff`. Times are milliseconds per step.

import { json, type Params, type Run } from "./source";

export interface Finding {
  kind: string;
  lost_ms_per_step: number | null;
  saving_ms_per_step?: number | null;
  saving_assumes?: string;
  saving_unknown_since?: string;
  where: string;
  source?: string;
  places: { where: string; source?: string; ms: number }[];
  step: string | null;
  summary: string;
  evidence: { host?: string; start_ms?: number; end_ms?: number; [fact: string]: unknown };
  advice: string;
}

/** A step, held against the median of its kind. */
export interface ComparedStep {
  name: string;
  kind: string;
  ms: number;
  median_ms: number;
  extra_ms: number;
  where: string;
  where_ms: number;
}

export interface KindOfSteps {
  name: string;
  count: number;
  share: number;
  mean_ms: number;
  median_ms: number;
  p99_ms: number;
  batch_size: number | null;
  tokens_per_s: number | null;
  work: Pick<Work, "mfu">;
}

export interface Steps {
  count: number;
  inferred: boolean;
  source: string;
  mean_ms: number | null;
  min_ms: number | null;
  max_ms: number | null;
  kinds: KindOfSteps[];
  outliers: ComparedStep[];
  periodic: (ComparedStep & { period: number })[];
  chosen?: { of_count: number; against_median?: ComparedStep };
}

export interface Step {
  name: string;
  start_ms: number;
  ms: number;
  /** With several hosts, the same for the steps that pair. */
  job_step?: number;
  /** By a part's name; those that are 0 are absent. */
  parts: Record<string, number>;
}

export interface HostSteps {
  name: string;
  label: string;
  device: string;
  mean_ms?: number;
  waited_ms_per_step?: number;
  held_up_ms_per_step?: number;
  steps: Step[];
}

export interface Part {
  name: string;
  label: string;
}

export interface NamedTime {
  name: string;
  ms: number;
}

export interface Work {
  kinds: NamedTime[] | null;
  passes: NamedTime[] | null;
  mfu: number | null;
  mfu_bound: "lower" | "upper" | null;
  mfu_caveat: string | null;
  peak_tflops: number | null;
}

export interface Holder {
  where: string;
  bytes: number;
  role: string;
  buffers: number;
  source?: string;
  shape?: string;
}

export interface Memory {
  peak_bytes: number | null;
  capacity_bytes: number | null;
  host: string | null;
  allocator: string | null;
  program: string | null;
  omits_earlier_memory: boolean;
  roles: { name: string; bytes: number }[];
  holders: Holder[];
  doubled_batch_bytes: number | null;
  activations_could_grow: number | null;
}

export interface Communication {
  total_ms: number;
  exposed_ms: number;
  hidden_share: number;
  waiting_ms: number | null;
  ranks_seen: number;
  ranks: number | null;
}

export interface Explanation {
  steps: Steps;
  /** The host and device whose steps stand for the job's. */
  host: string;
  device: string;
  hardware: { model: string; count: number | null };
  parts: (Part & NamedTime)[];
  findings: Finding[];
  /** Counts the findings from 1. */
  do_first?: { finding: number | null };
  work: Work;
  memory: Memory;
  communication: Communication | null;
  main_scopes: { scope: string; ms: number }[];
  scopes: { scope: string; ms: number; self_ms: number }[];
  kernels: NamedTime[];
  shapes: unknown[];
  hosts: HostSteps[];
}

export const explanationOf = (run: Run, params?: Params) =>
  json<Explanation>(run, "explain", params);

export function partMs({ parts }: Explanation, part: string): number {
  return parts.find(({ name }) => name === part)?.ms ?? 0;
}

/** None if the capture counts as one step. Without a name, those of the host that stands for all. */
export function stepsOf({ steps, hosts, host }: Explanation, name = ""): Step[] {
  if (steps.source === "whole_capture") return [];
  return hosts.find((each) => each.name === (name || host))?.steps ?? [];
}

export interface Change {
  base_ms: number;
  new_ms: number;
}

export type NamedChange = Change & { name: string };

export interface Comparison {
  verdict: string;
  step_ms: { base: number | null; new: number | null };
  change_percent: number | null;
  noise_ms: number | null;
  steps: { base: Steps; new: Steps };
  parts: (Part & Change)[];
  step_kinds: NamedChange[];
  work: { kinds: NamedChange[]; passes: NamedChange[] };
  ops: NamedChange[];
  kernels: NamedChange[];
  collectives: NamedChange[];
  host_functions: NamedChange[];
  peak_memory_bytes: { base: number | null; new: number | null };
  new_findings: Finding[];
  grown_findings: Finding[];
  gone_findings: Finding[];
  scopes: (Change & { scope: string; base_self_ms: number; new_self_ms: number })[];
  warnings: string[];
}
