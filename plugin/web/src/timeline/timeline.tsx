import { useEffect, useMemo, useState } from "preact/hooks";
import type { Trace } from "../data/source";
import { type EventId, endOf, type Span } from "../data/trace";
import { amend, useAddress } from "../ui/address";
import { counted, micros } from "../ui/format";
import { Empty, Loaded, Notes, useLoad } from "../ui/loading";
import { useSize } from "../ui/parts";
import { layOut, type PlacedRow } from "./layout";
import { EventPanel, RangePanel, RowLabel, Search } from "./panels";
import { Surface } from "./surface";
import { useWindow } from "./use_window";
import { eventText, framed, keptWithin, parseEvent, parseSpan, spanText, zoomed } from "./view";

const LABELS_PX = 270;
/** An event that is shown takes at least this share of the view. */
const LEAST_SHARE = 0.02;

export interface Landmark {
  label: string;
  span: Span;
}

const listOf = (text: string | undefined) => (text ? text.split("*") : []);

function toggled(text: string | undefined, id: string): string {
  const ids = listOf(text);
  return (ids.includes(id) ? ids.filter((each) => each !== id) : [...ids, id]).join("*");
}

/** The view that shows an event, moved and zoomed no more than that takes. */
function viewOf(event: { start: number; duration: number }, view: Span): Span {
  const length = view[1] - view[0];
  const wanted = Math.max(
    event.duration * 1.2,
    Math.min(length, event.duration / LEAST_SHARE || length),
  );
  if (wanted === length && view[0] <= event.start && endOf(event) <= view[1]) return view;
  const middle = event.start + event.duration / 2;
  return zoomed([middle - wanted / 2, middle + wanted / 2], 1, 0.5);
}

/** It opens on the first landmark, if there is one. */
export function Timeline({ trace, landmarks }: { trace: Trace; landmarks: Landmark[] }) {
  const address = useAddress();
  const { ref: scroller, width: outerWidth, height } = useSize<HTMLDivElement>();
  const width = outerWidth - LABELS_PX;
  const [scrollTop, setScrollTop] = useState(0);
  const [dragged, setDragged] = useState<Span>();
  const [rowToShow, setRowToShow] = useState(() => parseEvent(address.event)?.track);

  const wanted = useMemo(
    () => parseSpan(address.view) ?? (landmarks[0] && framed(landmarks[0].span)),
    [address.view, landmarks],
  );
  const range = useMemo(() => parseSpan(address.range), [address.range]);
  const { outcome, lanes } = useWindow(trace, wanted, width);
  const { tracks = [], full = [0, 1] } = outcome.value?.value ?? {};
  const view = wanted ?? framed(full);
  const selected = useLoad(async () => {
    const id = parseEvent(address.event);
    return id && trace.details(id);
  }, [trace, address.event]);

  const arrangement = {
    collapsed: listOf(address.collapsed),
    pinned: listOf(address.pinned),
    lanes,
  };
  const layout = layOut(tracks, arrangement, scrollTop);
  const scrollBy = (top: number) => scroller.current?.scrollBy({ top });
  const setView = (next: Span) => amend({ view: spanText(keptWithin(next, full)) });
  const show = (event: EventId & { duration: number }) => {
    amend({ event: eventText(event), range: "", view: spanText(viewOf(event, view)) });
    setRowToShow(event.track);
  };
  useEffect(() => {
    const row = layout.rows.find(({ id }) => id === rowToShow);
    if (!row || !selected.value) return;
    const isHidden = row.top < layout.fixedHeight || row.top + row.height > height;
    if (isHidden && !row.isPinned) scrollBy(row.top - layout.fixedHeight - height / 4);
    setRowToShow(undefined);
  });

  const label = (row: PlacedRow) => (
    <RowLabel
      key={row.id}
      row={row}
      onCollapse={() => amend({ collapsed: toggled(address.collapsed, row.id) })}
      onPin={() => amend({ pinned: toggled(address.pinned, row.id) })}
    />
  );
  const search = address.search ?? "";
  const scene = {
    layout,
    view,
    width,
    height,
    search,
    selected: selected.value,
    range: dragged ?? range,
  };
  const notes = outcome.value?.notes ?? [];
  return (
    <div class="timeline">
      <div class="toolbar">
        <Search trace={trace} text={search} after={view[0]} onShow={show} />
        <span class="hint">Wheel or W/S zooms · drag or A/D pans · Shift-drag selects</span>
        {[...landmarks, { label: "Everything", span: full }].map(({ label, span }) => (
          <button key={label} type="button" onClick={() => amend({ view: spanText(framed(span)) })}>
            {label}
          </button>
        ))}
      </div>
      <div
        ref={scroller}
        class="rows"
        onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
      >
        <Loaded from={outcome}>
          {() =>
            tracks.length === 0 ? (
              <Empty title="The capture has no events" reasons={notes} />
            ) : (
              <div style={{ height: `${Math.max(layout.height, height)}px` }}>
                <div class="viewport" style={{ height: `${height}px` }}>
                  <div class="labels" style={{ width: `${LABELS_PX}px` }}>
                    {layout.rows
                      .filter((row) => row.top < height && row.top + row.height > 0)
                      .map(label)}
                    <div class="corner">{micros(view[1] - view[0])} in view</div>
                  </div>
                  <Surface
                    scene={scene}
                    onView={setView}
                    onScroll={scrollBy}
                    onSelect={(slice) => amend({ event: eventText(slice), range: "" })}
                    onRange={(next, isFinal) => {
                      setDragged(isFinal ? undefined : next);
                      if (isFinal) amend({ range: spanText(next), event: "" });
                    }}
                  />
                </div>
              </div>
            )
          }
        </Loaded>
      </div>
      {(range || address.event) && (
        <section class="panel" aria-label="Selection">
          <button type="button" class="close" onClick={() => amend({ event: "", range: "" })}>
            Close
          </button>
          {range ? (
            <RangePanel trace={trace} range={range} />
          ) : (
            <Loaded from={selected}>
              {(details) => details && <EventPanel details={details} onShow={show} />}
            </Loaded>
          )}
        </section>
      )}
      {notes.length > 0 && (
        <details>
          <summary>
            {counted(notes.length, "note")}: {notes[0]}
          </summary>
          <Notes notes={notes} />
        </details>
      )}
    </div>
  );
}
