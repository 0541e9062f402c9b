// Asks the server the timeline's questions.

import { type Answer, type Params, parsed, type Trace } from "./source";
import { fromGviz, type Gviz } from "./table";
import { addSlices, type EventId, type Query, type Slice, type Span, slicesOf } from "./trace";
import { type RawTrace, readLinks, readWindow } from "./trace_reader";

function spanParams([start, end]: Span): Params {
  // An end of exactly 0 would ask for everything.
  return { start_time_ms: String(start / 1000), end_time_ms: String(end / 1000 || 1e-9) };
}

function eventParams({ track, start, serial }: EventId): Params {
  const [pid = "", tid = ""] = track.split("/");
  return { pid, tid, start_time_ms: String(start / 1000), unique_id: String(serial) };
}

function queryParams({ text = "", key = "", onItsRow }: Query): Params {
  return { text, key, on_its_row: onItsRow ? "true" : "" };
}

export function serverTrace(ask: (tool: string, params: Params) => Promise<Answer<string>>): Trace {
  const view = async (params: Params) => parsed<RawTrace>(await ask("page:timeline", params));
  const matchesIn = async (query: Query, place: Params) =>
    (await view({ ask: "matches", ...queryParams(query), ...place })).value;
  return {
    async window(span, resolution, query) {
      const place = { ...(span && spanParams(span)), resolution: String(Math.round(resolution)) };
      const [{ value, notes }, found] = await Promise.all([
        view(place),
        query && matchesIn(query, place),
      ]);
      const window = readWindow(value);
      const matches = new Set<Slice>();
      const tracks = new Map(window.tracks.map((track) => [track.id, track]));
      // Thinning may have left a match out of the window.
      for (const { id, slices } of found ? readWindow(found).tracks : []) {
        const track = tracks.get(id);
        if (!track || slices.length === 0) continue;
        addSlices(track, slices);
        for (const slice of slices) matches.add(slice);
      }
      return { value: { ...window, matches }, notes };
    },
    async matches(query, resolution) {
      const found = await matchesIn(query, { resolution: String(Math.round(resolution)) });
      return { total: found.totalMatches ?? 0, sample: slicesOf(readWindow(found).tracks) };
    },
    async neighbour(query, from, by) {
      const { value } = await view({
        ask: by > 0 ? "next" : "previous",
        ...queryParams(query),
        ...(typeof from === "number" ? { start_time_ms: String(from / 1000) } : eventParams(from)),
      });
      const [event] = slicesOf(readWindow(value).tracks);
      return event && { event, rank: value.matchRank ?? 0, total: value.totalMatches ?? 0 };
    },
    async details(id) {
      const { value } = await view({ ask: "event", ...eventParams(id) });
      const [event] = slicesOf(readWindow(value).tracks);
      if (!event) throw new Error("The capture has no such event.");
      return { event, links: readLinks(value) };
    },
    async summary(span) {
      const { value, notes } = parsed<Gviz>(await ask("range_summary", spanParams(span)));
      return { value: fromGviz(value), notes };
    },
  };
}
