// A timeline's events, arranged for drawing. Times are in microseconds.

export type Span = [start: number, end: number];

export interface EventId {
  track: string;
  start: number;
  /** Tells apart a host's events that start together. */
  serial: number;
}

export interface Flow {
  bind_id?: number;
  flow_in?: boolean;
  flow_out?: boolean;
}

export interface Slice extends EventId {
  name: string;
  duration: number;
  lane: number;
  args: Record<string, unknown>;
  flows: Flow[];
  /** Only in a report: the keys of the tables' rows that count it. */
  keys?: string[];
  /** Only on a row of the analysis: the part of the step. */
  part?: string;
}

export interface Track {
  /** The process's id, a slash, and the thread's id or another name for the row. */
  id: string;
  /** The id and the name of the process that it is shown under. */
  group: number;
  process: string;
  name: string;
  /** Its slices are the analysis's, and not recorded events. They never overlap. */
  isAnalysis?: boolean;
  /** By start, enclosing ones first. */
  slices: Slice[];
  lanes: number;
  samples: [time: number, value: number][];
}

/** Where a host's rows of analysis go, and what was added to its times. */
export interface HostPlace {
  host: string;
  pid: number;
  process: string;
  shift: number;
}

export interface TraceWindow {
  full: Span;
  /** Whether a closer look would show more. */
  isThinned: boolean;
  tracks: Track[];
  hosts: HostPlace[];
  /** The slices that a query found. */
  matches?: Set<Slice>;
  /** Where a report lacks small events for good. */
  gaps?: Span[];
}

/** An event matches if it meets all that is set. */
export interface Query {
  /** Anywhere in the name, in any case. */
  text?: string;
  /** That of a table's row. */
  key?: string;
  /** The row of the event that the search starts from. */
  onItsRow?: boolean;
}

export interface Matches {
  total: number;
  /** Enough of them to show where they lie. */
  sample: Slice[];
}

export interface Neighbour {
  event: Slice;
  /** Among all matches, from 0. */
  rank: number;
  total: number;
}

export interface Link extends EventId {
  name: string;
  duration: number;
  direction: "in" | "out";
}

export interface Details {
  event: Slice;
  links: Link[];
}

const MOST_LANES = 100;
/** Times are whole picoseconds, but their sums in floating point are not. */
const ROUNDING = 1e-5;

export const endOf = (event: { start: number; duration: number }) => event.start + event.duration;
export const slicesOf = (tracks: Track[]) => tracks.flatMap((track) => track.slices);

export function isSameEvent(a: EventId, b: EventId): boolean {
  return a.start === b.start && a.serial === b.serial && a.track === b.track;
}

/** Sorts the slices and puts each on the first free lane, which nests those that nest. */
export function assignLanes(track: Track): void {
  track.slices.sort((a, b) => a.start - b.start || b.duration - a.duration);
  const ends: number[] = [];
  for (const slice of track.slices) {
    const free = ends.findIndex((end) => end <= slice.start + ROUNDING);
    slice.lane = free >= 0 ? free : Math.min(ends.length, MOST_LANES - 1);
    ends[slice.lane] = endOf(slice);
  }
  track.lanes = ends.length;
}

/** They replace the track's own copies of the same events. */
export function addSlices(track: Track, slices: Slice[]): void {
  const all = [...track.slices, ...slices];
  track.slices = [...new Map(all.map((each) => [`${each.start} ${each.serial}`, each])).values()];
  assignLanes(track);
}

/** One of the analysis's rows. Its slices need only what differs from one to the next. */
export function analysisTrack(
  { pid, process }: HostPlace,
  key: string,
  name: string,
  stretches: Pick<Slice, "name" | "start" | "duration" | "part" | "args">[],
): Track {
  const id = `${pid}/${key}`;
  const slices = stretches.map((each) => ({ ...each, track: id, serial: 0, lane: 0, flows: [] }));
  slices.sort((a, b) => a.start - b.start);
  const lanes = Math.min(1, slices.length);
  return { id, group: pid, process, name, isAnalysis: true, slices, lanes, samples: [] };
}
