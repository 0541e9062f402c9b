// The selected event or range, which the address holds, and the keys that act on it.

import { useMemo } from "preact/hooks";
import type { Trace } from "../data/source";
import { type Details, endOf, type Link, type Slice, type Span, type Track } from "../data/trace";
import { amend, useAddress } from "../ui/address";
import { useKeys } from "../ui/hooks";
import { type Outcome, useLoad } from "../ui/loading";
import type { Range } from "./draw";
import { framed, listOf, parseEvent, parseSpan, spanText } from "./view";

/** A recorded row's id ends in its thread's number. */
const isRecorded = (track: string) => /\/\d+$/.test(track);

export function useSelection(trace: Trace, tracks: Track[], onShow: (event: Slice | Link) => void) {
  const address = useAddress();
  const span = useMemo(() => parseSpan(address.range), [address.range]);
  const range: Range | undefined = span && { span, rows: listOf(address.rangeRows) };
  const id = parseEvent(address.event);
  const loaded = useLoad(
    async () => (id && isRecorded(id.track) ? trace.details(id) : undefined),
    [trace, address.event],
  );
  // The analysis's stretches are cut anew for each zoom, so a time finds them.
  const stretches = tracks.find((track) => track.isAnalysis && track.id === id?.track)?.slices;
  const position = stretches?.findLastIndex(({ start }) => start <= (id?.start ?? 0)) ?? -1;
  const stretch = stretches?.[position];
  const details: Outcome<Details | undefined> = stretch
    ? { value: { event: stretch, links: [] } }
    : loaded;
  const { event, links = [] } = details.value ?? {};

  const along = async (by: 1 | -1) => {
    const next = stretches
      ? stretches[position + by]
      : event && (await trace.neighbour({ onItsRow: true }, event, by))?.event;
    if (next) onShow(next);
  };
  const follow = (direction: Link["direction"]) => {
    const link = links.find((each) => each.direction === direction);
    if (link) onShow(link);
  };
  const extent: Span | undefined = span ?? (event && [event.start, endOf(event)]);
  useKeys({
    f: () => extent && amend({ view: spanText(framed(extent)) }),
    ",": () => along(-1),
    ".": () => along(1),
    "[": () => follow("in"),
    "]": () => follow("out"),
  });
  return { range, details, recorded: loaded.value?.event };
}
