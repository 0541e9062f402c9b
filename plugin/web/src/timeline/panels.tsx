// What surrounds the canvas: the rows' names, the search, and the details below.

import { useEffect, useState } from "preact/hooks";
import type { Trace } from "../data/source";
import type { Details, Link, Slice, Span } from "../data/trace";
import { amend } from "../ui/address";
import { DataTable } from "../ui/data_table";
import { micros, number, shortened } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { Facts } from "../ui/parts";
import type { PlacedRow } from "./layout";

const TYPING_PAUSE_MS = 150;
const LONGEST_LABEL = 33;
const MOST_LISTED_LINKS = 20;

export function RowLabel(props: { row: PlacedRow; onCollapse: () => void; onPin: () => void }) {
  const { row } = props;
  return (
    <div
      class={row.track ? "row-label" : "row-label heading"}
      style={{ top: `${row.top}px`, height: `${row.height}px` }}
    >
      <button
        type="button"
        title={row.label}
        aria-expanded={!row.isCollapsed}
        onClick={props.onCollapse}
      >
        {shortened(row.label, LONGEST_LABEL)}
      </button>
      {row.track && (
        <button
          type="button"
          class="pin"
          aria-label={`Pin ${row.label}`}
          aria-pressed={row.isPinned}
          onClick={props.onPin}
        >
          {row.isPinned ? "unpin" : "pin"}
        </button>
      )}
    </div>
  );
}

export function Search(props: {
  trace: Trace;
  text: string;
  after: number;
  onShow: (slice: Slice) => void;
}) {
  const { trace, text } = props;
  const [settledText, setSettledText] = useState(text);
  const [position, setPosition] = useState<number>();
  useEffect(() => {
    setPosition(undefined);
    const timer = setTimeout(() => setSettledText(text), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  const found = useLoad(
    async () => (settledText ? trace.search(settledText) : undefined),
    [trace, settledText],
  );
  const { events = [], total = 0 } = (settledText === text && found.value) || {};

  const step = (by: number) => {
    const firstInView = Math.max(
      0,
      events.findIndex(({ start }) => start >= props.after),
    );
    const next =
      position === undefined ? firstInView : (position + by + events.length) % events.length;
    const event = events[next];
    if (!event) return;
    setPosition(next);
    props.onShow(event);
  };
  const count =
    position === undefined
      ? `${number(total)} found`
      : `${number(position + 1)} of ${number(total)}`;
  const limit = total > events.length ? `; the first ${number(events.length)} can be visited` : "";
  return (
    <>
      <input
        type="search"
        placeholder="Search events"
        aria-label="Search events"
        value={text}
        onInput={(event) => amend({ search: event.currentTarget.value })}
        onKeyDown={(event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1)}
      />
      <button type="button" disabled={events.length === 0} onClick={() => step(-1)}>
        Previous
      </button>
      <button type="button" disabled={events.length === 0} onClick={() => step(1)}>
        Next
      </button>
      <output>{found.error ?? (found.value && settledText === text && count + limit)}</output>
    </>
  );
}

export function EventPanel({
  details,
  onShow,
}: {
  details: Details;
  onShow: (link: Link) => void;
}) {
  const { event, links } = details;
  const linksTo = (direction: Link["direction"]) =>
    links
      .filter((link) => link.direction === direction)
      .slice(0, MOST_LISTED_LINKS)
      .map((link) => (
        <button
          key={`${link.start} ${link.serial}`}
          type="button"
          class="link"
          onClick={() => onShow(link)}
        >
          {shortened(link.name, 80)}
        </button>
      ));
  const related = Object.entries({ "Caused by": linksTo("in"), "Leads to": linksTo("out") });
  const args = Object.entries(event.args).filter(([name]) => name !== "uid");
  return (
    <Facts
      facts={[
        ["Name", event.name],
        ["Duration", micros(event.duration)],
        ["Start", `${(event.start / 1000).toFixed(6)} ms`],
        ...related.filter(([, buttons]) => buttons.length > 0),
        ...args.map(([name, value]): [string, string] => [name, String(value)]),
      ]}
    />
  );
}

export function RangePanel({ trace, range }: { trace: Trace; range: Span }) {
  const summary = useLoad(() => trace.summary(range), [trace, range]);
  return (
    <Answered
      from={summary}
      unless={({ rows }) => rows.length === 0 && "No event lies in this range"}
    >
      {(table) => <DataTable name="range" table={table} visibleRows={5} />}
    </Answered>
  );
}
