import { useState } from "preact/hooks";
import type { Trace } from "../data/source";
import {
  type EventId,
  endOf,
  isSameEvent,
  type Matches,
  type Neighbour,
  type Query,
  type Slice,
  type Span,
} from "../data/trace";
import { amend, useAddress } from "../ui/address";
import { number } from "../ui/format";
import { messageOf, type Outcome } from "../ui/loading";

interface Props {
  trace: Trace;
  /** As typed so far. */
  query?: Query;
  matches: Outcome<Matches | undefined>;
  view: Span;
  /** The selected event, if it is a recorded one. */
  selected?: Slice;
  onShow: (slice: Slice) => void;
}

/** It goes on from the selected event if that is in view, and otherwise from the view's edge. */
export function Search({ trace, query, matches, view, selected, onShow }: Props) {
  const { search = "", key, of: keyLabel } = useAddress();
  const [visited, setVisited] = useState<Outcome<Neighbour> & { query?: Query }>({});
  const step = async (by: 1 | -1) => {
    if (!query) return;
    const isInView = selected && selected.start <= view[1] && endOf(selected) >= view[0];
    const from: EventId | number = isInView ? selected : view[by > 0 ? 0 : 1];
    try {
      const found = await trace.neighbour(query, from, by);
      setVisited({ value: found, query });
      if (found) onShow(found.event);
    } catch (error) {
      setVisited({ error: messageOf(error), query });
    }
  };
  const { value: at, error = matches.error } = visited.query === query ? visited : {};
  const isAtMatch = at && selected && isSameEvent(at.event, selected);
  const total = matches.value?.total;
  const count = isAtMatch
    ? `${number(at.rank + 1)} of ${number(at.total)}`
    : total !== undefined && `${number(total)} found`;
  return (
    <>
      {key ? (
        <button
          type="button"
          class="chip"
          title={keyLabel}
          onClick={() => amend({ key: "", of: "" })}
        >
          ✕ Events of {keyLabel}
        </button>
      ) : (
        <input
          type="search"
          placeholder="Search events"
          aria-label="Search events"
          value={search}
          onInput={(event) => amend({ search: event.currentTarget.value })}
          onKeyDown={(event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1)}
        />
      )}
      <button type="button" disabled={!total} onClick={() => step(-1)}>
        Previous
      </button>
      <button type="button" disabled={!total} onClick={() => step(1)}>
        Next
      </button>
      <output>{error ?? count}</output>
    </>
  );
}
