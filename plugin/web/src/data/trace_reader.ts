// Reads the replies of the tool page:timeline.

import {
  analysisTrack,
  assignLanes,
  type Flow,
  type HostPlace,
  type Link,
  type Span,
  type TraceWindow,
  type Track,
} from "./trace";

interface RawEvent extends Flow {
  ph: string;
  pid: number;
  tid?: number;
  name: string;
  ts: number;
  dur?: number;
  z?: number;
  sf?: number;
  args?: Record<string, unknown>;
  more_flows?: Flow[];
  groups?: number[];
  entries?: [number, number][];
  event_stats?: string;
  /** Of a process: the pid of the device whose work it annotates. */
  annotates?: number;
}

interface RawStretch {
  ts: number;
  dur: number;
  part: string;
  label: string;
  place?: string;
  source?: string;
  mixed?: boolean;
}

export interface RawTrace {
  fullTimespan: Span;
  filteredByVisibility: boolean;
  traceEvents: RawEvent[];
  stackFrames: Record<string, { name: string }>;
  totalMatches?: number;
  matchRank?: number;
  linkedEvents?: (RawEvent & { uid: number; direction: "in" | "out" })[];
  keyGroups?: string[][];
  ledgers?: { pid: number; host: string; shift: number; stretches: RawStretch[] }[];
}

class TraceReader {
  readonly tracks = new Map<string, Track>();
  private readonly processes = new Map<number, RawEvent>();

  constructor(private readonly raw: RawTrace) {
    for (const event of raw.traceEvents) this.read(event);
  }

  nameOf(pid: number): string {
    return String(this.processes.get(pid)?.args?.name ?? "");
  }

  private read(event: RawEvent): void {
    if (event.ph === "X") {
      this.addSlice(this.track(event, event.tid), event);
    } else if (event.ph === "C") {
      const unit = event.event_stats ? ` (${event.event_stats})` : "";
      const track = this.track(event, `counter ${event.name}`, event.name + unit);
      track.samples = (event.entries ?? []).filter(([, value]) => Number.isFinite(value));
    } else if (event.name === "process_name") {
      this.processes.set(event.pid, event);
    } else if (event.name === "thread_name") {
      this.track(event, event.tid, String(event.args?.name));
    }
  }

  private track({ pid }: RawEvent, key: unknown, given?: string): Track {
    const id = `${pid}/${key}`;
    let track = this.tracks.get(id);
    if (!track) {
      const group = this.processes.get(pid)?.annotates ?? pid;
      const own = given || `Thread ${key}`;
      const name = group === pid ? own : `Annotations on ${own}`;
      track = { id, group, process: this.nameOf(group), name, slices: [], lanes: 0, samples: [] };
      this.tracks.set(id, track);
    }
    return track;
  }

  private addSlice(track: Track, event: RawEvent): void {
    const args = event.args ?? {};
    if (event.sf) args.long_name = this.raw.stackFrames[event.sf]?.name;
    track.slices.push({
      track: track.id,
      name: event.name,
      start: event.ts,
      serial: event.z ?? 0,
      duration: event.dur ?? 0,
      lane: 0,
      args,
      flows: event.bind_id === undefined ? [] : [event, ...(event.more_flows ?? [])],
      keys: event.groups?.flatMap((group) => this.raw.keyGroups?.[group] ?? []),
    });
  }
}

function ledgerTrack(place: HostPlace, stretches: RawStretch[]): Track {
  const slices = stretches.map(({ ts, dur, part, label, place, source, mixed }) => ({
    name: [mixed ? `mostly ${label}` : label, place].filter(Boolean).join(": "),
    start: ts,
    duration: dur,
    part,
    args: source ? { Source: source } : {},
  }));
  return analysisTrack(place, "ledger", "Ledger: where the time goes", slices);
}

export function readWindow(raw: RawTrace): TraceWindow {
  const reader = new TraceReader(raw);
  const recorded = [...reader.tracks.values()];
  recorded.forEach(assignLanes);
  const hosts: HostPlace[] = [];
  const ledgers: Track[] = [];
  for (const { stretches, ...ids } of raw.ledgers ?? []) {
    const place = { ...ids, process: reader.nameOf(ids.pid) };
    hosts.push(place);
    ledgers.push(ledgerTrack(place, stretches));
  }
  const [startMs, endMs] = raw.fullTimespan;
  return {
    full: [startMs * 1000, endMs * 1000],
    isThinned: raw.filteredByVisibility || !!raw.ledgers?.some(hasMixed),
    tracks: [...ledgers, ...recorded],
    hosts,
  };
}

const hasMixed = ({ stretches }: { stretches: RawStretch[] }) => stretches.some((it) => it.mixed);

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
