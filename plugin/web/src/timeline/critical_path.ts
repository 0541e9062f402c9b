// The critical path of one step: as a row for each host, and as marks on its events.

import {
  analysisTrack,
  endOf,
  type HostPlace,
  type Slice,
  type Span,
  type Track,
} from "../data/trace";

/** The reply of the tool page:critical_path. */
export interface PathAnswer {
  step?: string;
  events?: {
    host: string;
    name: string;
    lane: string;
    part: string;
    start_ms: number;
    ms: number;
  }[];
}

export interface CriticalPath {
  tracks: Track[];
  /** Absent if none of it is on these hosts. */
  span?: Span;
  has: (slice: Slice) => boolean;
  notes: string[];
}

/** The path's times have been through a replay, so its lengths are a little off. */
const LIKE_SHARE = 0.02;

const inNs = (us: number) => Math.round(us * 1000);

export function criticalPathOn(
  hosts: HostPlace[],
  { step, events = [] }: PathAnswer,
): CriticalPath {
  const tracks = hosts.flatMap((place) => {
    const stretches = events
      .filter(({ host }) => host === place.host)
      .map(({ name, lane, part, start_ms, ms }) => ({
        name,
        part,
        start: start_ms * 1000 + place.shift,
        duration: ms * 1000,
        args: { On: lane },
      }));
    return stretches.length > 0
      ? [analysisTrack(place, "path", `Critical path, step ${step}`, stretches)]
      : [];
  });
  const slices = tracks.flatMap((track) => track.slices);
  const lengths = new Map(slices.map(({ start, duration }) => [inNs(start), duration]));
  const span: Span = [
    slices.reduce((first, { start }) => Math.min(first, start), Infinity),
    slices.reduce((last, slice) => Math.max(last, endOf(slice)), -Infinity),
  ];
  const others = new Set(events.map(({ host }) => host));
  for (const { host } of hosts) others.delete(host);
  const elsewhere = `The critical path also runs through ${[...others].join(", ")}.`;
  return {
    tracks,
    notes: others.size > 0 ? [elsewhere] : [],
    span: span[0] < span[1] ? span : undefined,
    has: ({ start, duration }) =>
      Math.abs((lengths.get(inNs(start)) ?? Infinity) - duration) <= LIKE_SHARE * duration,
  };
}
