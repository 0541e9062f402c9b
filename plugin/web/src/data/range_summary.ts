// The rows of the tool range_summary, for a report, which cannot run it.

import type { Table } from "./table";
import { endOf, type Span, type Track } from "./trace";

interface Total {
  count: number;
  time_us: number;
  self_time_us: number;
}

/** By name. Each instant is the own time of the open event that started last. */
function totalsOf({ slices }: Track, [start, end]: Span): Map<string, Total> {
  const totals = new Map<string, Total>();
  const open: { end: number; total: Total }[] = [];
  let now = start;
  const advanceTo = (time: number) => {
    for (let top = open.at(-1); top; top = open.at(-1)) {
      const until = Math.max(now, Math.min(top.end, time));
      top.total.self_time_us += until - now;
      now = until;
      if (top.end > time) break;
      open.pop();
    }
    now = time;
  };
  for (const slice of slices.filter((each) => each.start < end && endOf(each) >= start)) {
    const [from, to] = [Math.max(slice.start, start), Math.min(endOf(slice), end)];
    const total = totals.get(slice.name) ?? { count: 0, time_us: 0, self_time_us: 0 };
    totals.set(slice.name, total);
    total.count += 1;
    total.time_us += to - from;
    advanceTo(from);
    open.push({ end: to, total });
  }
  advanceTo(end);
  return totals;
}

/** Without columns, which the page has itself. */
export function summarize(tracks: Track[], span: Span): Table {
  const rows = tracks
    .filter((track) => !track.isAnalysis)
    .flatMap((track) =>
      [...totalsOf(track, span)].map(([name, total]) => ({ name, row_id: track.id, ...total })),
    );
  return { columns: [], rows: rows.sort((a, b) => b.time_us - a.time_us) };
}
