// Answers the timeline's questions from the windows that a report holds.

import type { Trace } from "./source";
import { numberColumn, type Table, textColumn } from "./table";
import {
  assignLanes,
  endOf,
  isSameEvent,
  type Link,
  MOST_MATCHES,
  type Slice,
  type Span,
  slicesInOrder,
  type TraceWindow,
  type Track,
} from "./trace";

interface StoredWindow {
  window: TraceWindow;
  start: number;
  end: number;
  notes: string[];
}

/** Where windows hold the same event, the later window's copy counts. */
function joinTracks(windows: StoredWindow[]): Track[] {
  const joined = new Map<string, Track>();
  for (const track of windows.flatMap(({ window }) => window.tracks)) {
    const earlier = joined.get(track.id);
    if (earlier) {
      const slices = [...earlier.slices, ...track.slices];
      track.slices = [...new Map(slices.map((s) => [`${s.start} ${s.serial}`, s])).values()];
      const samples = new Map([...earlier.samples, ...track.samples]);
      track.samples = [...samples].sort((a, b) => a[0] - b[0]);
      assignLanes(track);
    }
    joined.set(track.id, track);
  }
  return [...joined.values()];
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

/** The table of the tool range_summary. */
function summarize(tracks: Track[], [start, end]: Span): Table {
  const rows = tracks.flatMap(({ process, name: row, slices }) => {
    const byName = new Map<string, { count: number; time_us: number }>();
    for (const slice of slices.filter((each) => each.start < end && endOf(each) >= start)) {
      const total = byName.get(slice.name) ?? { count: 0, time_us: 0 };
      total.count += 1;
      total.time_us += Math.min(endOf(slice), end) - Math.max(slice.start, start);
      byName.set(slice.name, total);
    }
    return [...byName].map(([name, total]) => ({ name, process, row, ...total }));
  });
  const columns = [
    textColumn("name", "Event"),
    numberColumn("time_us", "Time in range (μs)"),
    numberColumn("count", "Count"),
    textColumn("process", "Process"),
    textColumn("row", "Row"),
  ];
  return { columns, rows: rows.sort((a, b) => b.time_us - a.time_us) };
}

export function reportTrace(stored: Promise<StoredWindow[]>): Trace {
  const tracks = stored.then(joinTracks);
  return {
    window: async () => {
      const windows = await stored;
      const full = windows[0]?.window.full ?? [0, 0];
      const notes = [...new Set(windows.flatMap((each) => each.notes))];
      return { value: { full, isThinned: false, tracks: await tracks }, notes };
    },
    search: async (text) => {
      const wanted = text.toLowerCase();
      const events = slicesInOrder(await tracks).filter(({ name }) =>
        name.toLowerCase().includes(wanted),
      );
      return { events: events.slice(0, MOST_MATCHES), total: events.length };
    },
    details: async (id) => {
      const slices = (await tracks).flatMap((track) => track.slices);
      const event = slices.find((slice) => isSameEvent(slice, id));
      if (!event) throw new Error("The report does not hold this event.");
      return { event, links: linksOf(event, slices) };
    },
    summary: async (span) => {
      const isWhole = (await stored).some(
        ({ window, start, end }) => !window.isThinned && start <= span[0] && span[1] <= end,
      );
      const notes = isWhole ? [] : ["The report is thinned here, so these totals are too low."];
      return { value: summarize(await tracks, span), notes };
    },
  };
}
