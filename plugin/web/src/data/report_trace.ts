// Answers the timeline's questions from the windows that a report holds.

import { summarize } from "./range_summary";
import type { Trace } from "./source";
import {
  addSlices,
  type EventId,
  endOf,
  isSameEvent,
  type Link,
  type Query,
  type Slice,
  type Span,
  slicesOf,
  type TraceWindow,
  type Track,
} from "./trace";

interface StoredWindow {
  window: TraceWindow;
  start: number;
  end: number;
  notes: string[];
}

/** The finer slices, and what lies beside them of the coarser ones. Both are in order. */
function overlaid(coarse: Slice[], fine: Slice[]): Slice[] {
  const [first, last] = [fine[0], fine.at(-1)];
  if (!first || !last) return coarse;
  const within = ([from, to]: Span) =>
    coarse.flatMap((slice) => {
      const [start, end] = [Math.max(slice.start, from), Math.min(endOf(slice), to)];
      return start < end ? [{ ...slice, start, duration: end - start }] : [];
    });
  return [...within([-Infinity, first.start]), ...fine, ...within([endOf(last), Infinity])];
}

/** Where windows hold the same event, the later window's copy counts. */
function joinTracks(windows: StoredWindow[]): Track[] {
  const joined = new Map<string, Track>();
  for (const later of windows.flatMap(({ window }) => window.tracks)) {
    const track = joined.get(later.id);
    if (!track) {
      joined.set(later.id, later);
    } else if (track.isAnalysis) {
      track.slices = overlaid(track.slices, later.slices);
    } else {
      addSlices(track, later.slices);
      const samples = new Map([...track.samples, ...later.samples]);
      track.samples = [...samples].sort((a, b) => a[0] - b[0]);
    }
  }
  return [...joined.values()];
}

/** What no window holds in full. */
function gapsIn([start, end]: Span, windows: StoredWindow[]): Span[] {
  const whole = windows.filter(({ window }) => !window.isThinned).sort((a, b) => a.start - b.start);
  const gaps: Span[] = [];
  let covered = start;
  for (const kept of [...whole, { start: end, end }]) {
    if (covered < Math.min(kept.start, end)) gaps.push([covered, Math.min(kept.start, end)]);
    covered = Math.max(covered, kept.end);
  }
  return gaps;
}

function linksOf(event: Slice, slices: Slice[]): Link[] {
  return event.flows.flatMap((flow) => {
    const isOtherEnd = (other: Slice) =>
      other !== event &&
      other.flows.some(
        (far) =>
          far.bind_id === flow.bind_id &&
          ((flow.flow_out && far.flow_in) || (flow.flow_in && far.flow_out)),
      );
    const direction = flow.flow_out ? "out" : "in";
    return slices.filter(isOtherEnd).map((other): Link => ({ ...other, direction }));
  });
}

type Place = Pick<EventId, "start" | "serial">;
const compare = (a: Place, b: Place) => a.start - b.start || a.serial - b.serial;

function matching(events: Slice[], { text = "", key }: Query): Slice[] {
  const wanted = text.toLowerCase();
  return events.filter(
    ({ name, keys }) => (!key || keys?.includes(key)) && name.toLowerCase().includes(wanted),
  );
}

async function joined(stored: Promise<StoredWindow[]>) {
  const windows = await stored;
  const { full = [0, 0], hosts = [] } = windows[0]?.window ?? {};
  const tracks = joinTracks(windows);
  return {
    window: { full, hosts, tracks, isThinned: false, gaps: gapsIn(full, windows) },
    notes: [...new Set(windows.flatMap((each) => each.notes))],
    events: slicesOf(tracks.filter((track) => !track.isAnalysis)).sort(compare),
  };
}

export function reportTrace(stored: Promise<StoredWindow[]>): Trace {
  const held = joined(stored);
  return {
    async window(_span, _resolution, query) {
      const { window, notes, events } = await held;
      return { value: { ...window, matches: new Set(query && matching(events, query)) }, notes };
    },
    async matches(query) {
      const sample = matching((await held).events, query);
      return { total: sample.length, sample };
    },
    async neighbour(query, from, by) {
      const all = matching((await held).events, query);
      const isTime = typeof from === "number";
      const found = query.onItsRow && !isTime ? all.filter((it) => it.track === from.track) : all;
      const place = isTime ? { start: from, serial: -1 } : from;
      const rank =
        by > 0
          ? Math.max(
              0,
              found.findIndex((each) => compare(each, place) > 0),
            )
          : (found.findLastIndex((each) => compare(each, place) < 0) + found.length) % found.length;
      const event = found[rank];
      return event && { event, rank, total: found.length };
    },
    async details(id) {
      const { events } = await held;
      const event = events.find((slice) => isSameEvent(slice, id));
      if (!event) throw new Error("The report does not hold this event.");
      return { event, links: linksOf(event, events) };
    },
    async summary(span) {
      const { tracks, gaps } = (await held).window;
      const isThinned = gaps.some(([start, end]) => start < span[1] && span[0] < end);
      const notes = isThinned ? ["The report is thinned here, so these totals are too low."] : [];
      return { value: summarize(tracks, span), notes };
    },
  };
}
