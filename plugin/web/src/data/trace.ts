// The replies of the tool trace_viewer@, arranged for drawing. Times are in microseconds.

export type Span = [start: number, end: number];

export interface EventId {
  track: string;
  name: string;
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
  duration: number;
  lane: number;
  args: Record<string, unknown>;
  flows: Flow[];
}

export interface Track {
  /** The process's id, a slash, and the thread's id or the name of a counter or async series. */
  id: string;
  process: string;
  name: string;
  /** By start, enclosing ones first. */
  slices: Slice[];
  lanes: number;
  samples: [time: number, value: number][];
}

export interface TraceWindow {
  full: Span;
  isThinned: boolean;
  tracks: Track[];
}

export interface Matches {
  /** The earliest, in order. */
  events: Slice[];
  total: number;
}

export interface Link extends EventId {
  duration: number;
  direction: "in" | "out";
}

export interface Details {
  event: Slice;
  links: Link[];
}

interface RawEvent extends Flow {
  ph: string;
  pid: number;
  tid?: number;
  name: string;
  ts: number;
  dur?: number;
  z?: number;
  id?: number;
  sf?: number;
  args?: Record<string, unknown>;
  more_flows?: Flow[];
  entries?: [number, number][];
  event_stats?: string;
}

export interface RawTrace {
  fullTimespan: Span;
  filteredByVisibility: boolean;
  traceEvents: RawEvent[];
  stackFrames: Record<string, { name: string }>;
  totalMatches?: number;
  linkedEvents?: (RawEvent & { uid: number; direction: "in" | "out" })[];
}

export const MOST_MATCHES = 5000;
const MOST_LANES = 100;
/** Times are whole picoseconds, but their sums in floating point are not. */
const ROUNDING = 1e-5;

export const pidOf = (track: string) => track.slice(0, track.indexOf("/"));
export const endOf = (event: { start: number; duration: number }) => event.start + event.duration;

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

class TraceReader {
  readonly tracks = new Map<string, Track>();
  private readonly processes = new Map<number, string>();
  private readonly unended = new Map<string, Slice>();

  constructor(private readonly raw: RawTrace) {
    for (const event of raw.traceEvents) this.read(event);
  }

  private read(event: RawEvent): void {
    if (event.ph === "X") {
      this.addSlice(this.track(event, event.tid), event);
    } else if (event.ph === "b" || event.ph === "e") {
      this.readAsync(event);
    } else if (event.ph === "C") {
      const unit = event.event_stats ? ` (${event.event_stats})` : "";
      const track = this.track(event, `counter ${event.name}`, event.name + unit);
      track.samples = (event.entries ?? []).filter(([, value]) => Number.isFinite(value));
    } else if (event.name === "process_name") {
      this.processes.set(event.pid, String(event.args?.name));
    } else if (event.name === "thread_name") {
      this.track(event, event.tid, String(event.args?.name));
    }
  }

  private readAsync(event: RawEvent): void {
    const key = `${event.pid} ${event.id} ${event.name}`;
    const begun = this.unended.get(key);
    if (event.ph === "e" && begun) {
      begun.duration = event.ts - begun.start;
      this.unended.delete(key);
      return;
    }
    const slice = this.addSlice(this.track(event, "async", "Asynchronous"), event);
    if (event.ph === "b") this.unended.set(key, slice);
  }

  private track(event: RawEvent, key: unknown, name?: string): Track {
    const id = `${event.pid}/${key}`;
    let track = this.tracks.get(id);
    if (!track) {
      const process = this.processes.get(event.pid) ?? "";
      track = { id, process, name: name ?? `Thread ${key}`, slices: [], lanes: 0, samples: [] };
      this.tracks.set(id, track);
    }
    return track;
  }

  private addSlice(track: Track, event: RawEvent): Slice {
    const args = event.args ?? {};
    if (event.sf) args.long_name = this.raw.stackFrames[event.sf]?.name;
    const slice = {
      track: track.id,
      name: event.name,
      start: event.ts,
      serial: event.z ?? 0,
      duration: event.dur ?? 0,
      lane: 0,
      args,
      flows: event.bind_id === undefined ? [] : [event, ...(event.more_flows ?? [])],
    };
    track.slices.push(slice);
    return slice;
  }
}

export function readWindow(raw: RawTrace): TraceWindow {
  const tracks = [...new TraceReader(raw).tracks.values()];
  tracks.forEach(assignLanes);
  const [startMs, endMs] = raw.fullTimespan;
  return { full: [startMs * 1000, endMs * 1000], isThinned: raw.filteredByVisibility, tracks };
}

export function slicesInOrder(tracks: Track[]): Slice[] {
  return tracks.flatMap((track) => track.slices).sort((a, b) => a.start - b.start);
}

export function readLinks(raw: RawTrace): Link[] {
  return (raw.linkedEvents ?? []).map((event) => ({
    track: `${event.pid}/${event.tid}`,
    name: event.name,
    start: event.ts,
    serial: event.uid,
    duration: event.dur ?? 0,
    direction: event.direction,
  }));
}
