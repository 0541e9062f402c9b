// Where the pages get their data: a server, or the report that they are part of.

import type { Table } from "./table";
import type { Details, EventId, Matches, Span, TraceWindow } from "./trace";

export type Params = Record<string, string>;

export interface Answer<T> {
  value: T;
  /** What was skipped or guessed, or why there is nothing to show. */
  notes: string[];
}

export interface Source {
  runs(): Promise<Answer<string[]>>;
  run(name: string): Run;
  /** Forgets what it has fetched. Absent if the data cannot change. */
  refresh?(): void;
}

export interface Run {
  name: string;
  tools(): Promise<Answer<string[]>>;
  hosts(): Promise<string[]>;
  /** The runs that it can be compared with. */
  bases(): Promise<string[]>;
  /** A tool's output, as the command line writes it. */
  text(tool: string, params?: Params): Promise<Answer<string>>;
  /** The timeline of one host, or of all if `host` is empty. */
  trace(host: string): Trace;
}

export interface Trace {
  /** Leaves out what is too small to see at `resolution` steps. No span means everything. */
  window(span: Span | undefined, resolution: number): Promise<Answer<TraceWindow>>;
  search(text: string): Promise<Matches>;
  details(event: EventId): Promise<Details>;
  summary(span: Span): Promise<Answer<Table>>;
}

export async function json<T>(run: Run, tool: string, params?: Params): Promise<Answer<T>> {
  const { value, notes } = await run.text(tool, params);
  return { value: JSON.parse(value), notes };
}

/** The same text for the same parameters, whatever their order. Empty ones are left out. */
export function queryOf(params: Params): string {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value !== ""));
  query.sort();
  return query.toString();
}
