// Where the pages get their data: a server, or the report that they are part of.

import type { Row, Table } from "./table";
import type { Details, EventId, Matches, Neighbour, Query, Span, TraceWindow } from "./trace";

export type Params = Record<string, string>;

export interface Answer<T> {
  value: T;
  /** What was skipped or guessed, or why there is nothing to show. */
  notes: string[];
}

export interface Source {
  /** Whether any question can be asked, and the answers can change. */
  isLive: boolean;
  runs(isRefresh: boolean): Promise<Answer<string[]>>;
  /**
   * A Run remembers its answers. `stated` has the user's own peaks. `onChange` is called if its
   * files change between two answers.
   */
  run(name: string, stated: Params, onChange: () => void): Run;
}

export interface Run {
  name: string;
  isLive: boolean;
  tools(): Promise<Answer<string[]>>;
  hosts(): Promise<string[]>;
  /** The runs that it can be compared with. */
  bases(): Promise<string[]>;
  /** The figures of those runs and this one, oldest first. */
  history(): Promise<Answer<Row[]>>;
  /** Whether the tool can be asked with these parameters, and perhaps more. */
  holds(tool: string, params?: Params): boolean;
  /** A tool's output, as the command line writes it. */
  text(tool: string, params?: Params): Promise<Answer<string>>;
  /** The timeline of one host, or of all if `host` is empty. */
  trace(host: string): Trace;
}

export interface Trace {
  /** Leaves out what is too small to see at `resolution` steps. No span means everything. */
  window(span: Span | undefined, resolution: number, query?: Query): Promise<Answer<TraceWindow>>;
  /** Over the whole capture. */
  matches(query: Query, resolution: number): Promise<Matches>;
  /** The match after an event or a time, or before it. Past an end it starts over. */
  neighbour(query: Query, from: EventId | number, by: 1 | -1): Promise<Neighbour | undefined>;
  details(event: EventId): Promise<Details>;
  summary(span: Span): Promise<Answer<Table>>;
}

export function parsed<T>({ value, notes }: Answer<string>): Answer<T> {
  return { value: JSON.parse(value), notes };
}

export async function json<T>(run: Run, tool: string, params?: Params): Promise<Answer<T>> {
  return parsed(await run.text(tool, params));
}

/** The same text for the same parameters, whatever their order. Empty ones are left out. */
export function queryOf(params: Params): string {
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value !== ""));
  query.sort();
  return query.toString();
}
