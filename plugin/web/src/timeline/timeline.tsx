import { useMemo, useState } from "preact/hooks";
import type { Trace } from "../data/source";
import type { Link, Query, Slice, Span } from "../data/trace";
import { amend, useAddress } from "../ui/address";
import { counted, micros } from "../ui/format";
import { useSettled, useSize } from "../ui/hooks";
import { Empty, Loaded, Notes, useLoad } from "../ui/loading";
import { criticalPathOn, type PathAnswer } from "./critical_path";
import type { Range, Scene } from "./draw";
import type { Landmark } from "./landmarks";
import { layOut, passes, rowsBetween } from "./layout";
import { EventPanel, Panel, RangePanel, RowLabel } from "./panels";
import { Search } from "./search";
import { Strip } from "./strip";
import { Surface } from "./surface";
import { Toolbar } from "./toolbar";
import { useScrolling } from "./use_scrolling";
import { useSelection } from "./use_selection";
import { useWindow } from "./use_window";
import {
  eventText,
  framed,
  keptWithin,
  listOf,
  parseSpan,
  spanText,
  toggled,
  viewOf,
} from "./view";

const LABELS_PX = 270;
const TYPING_PAUSE_MS = 150;
const STRIP_STEPS = 1000;
const NO_SELECTION = { event: "", range: "", rangeRows: "" };

function Labels({ layout, view, gaps }: Scene) {
  const { collapsed, pinned } = useAddress();
  const isThinned = gaps.some(([start, end]) => start < view[1] && view[0] < end);
  return (
    <div class="labels" style={{ width: `${LABELS_PX}px` }}>
      {layout.visible.map((row) => (
        <RowLabel
          key={row.id}
          row={row}
          coveredPx={layout.fixedHeight}
          onCollapse={() => amend({ collapsed: toggled(collapsed, row.id) })}
          onPin={() => amend({ pinned: toggled(pinned, row.id) })}
        />
      ))}
      <div class="corner">
        {micros(view[1] - view[0])} in view{isThinned && <em>; thinned where dashed</em>}
      </div>
    </div>
  );
}

function NotesBar({ notes }: { notes: string[] }) {
  if (notes.length === 0) return null;
  return (
    <details>
      <summary>
        {counted(notes.length, "note")}: {notes[0]}
      </summary>
      <Notes notes={notes} />
    </details>
  );
}

interface Props {
  trace: Trace;
  /** It opens on the first, if there is one. */
  landmarks: Landmark[];
  steps: Span[];
  /** Absent while it loads. */
  path?: PathAnswer;
}

export function Timeline({ trace, landmarks, steps, path: pathAnswer }: Props) {
  const address = useAddress();
  const { ref: scroller, width: outerWidth, height } = useSize<HTMLDivElement>();
  const width = outerWidth - LABELS_PX;
  const [scrollTop, setScrollTop] = useState(0);
  const [dragged, setDragged] = useState<Range>();

  const { search: text, key, rows: filter = "" } = address;
  const typed = useMemo(
    (): Query | undefined => (key ? { key } : text ? { text } : undefined),
    [text, key],
  );
  const query = useSettled(typed, TYPING_PAUSE_MS);
  const matches = useLoad(async () => query && trace.matches(query, STRIP_STEPS), [trace, query]);

  const wanted = useMemo(
    () => parseSpan(address.view) ?? (landmarks[0] && framed(landmarks[0].span)),
    [address.view, landmarks],
  );
  const { outcome, lanes, isCurrent } = useWindow(trace, { view: wanted, width, query });
  const { value: window, notes = [] } = outcome.value ?? {};
  const { full = [0, 1], hosts = [], gaps = [] } = window ?? {};
  const view = wanted ?? framed(full);
  const path = useMemo(() => criticalPathOn(hosts, pathAnswer ?? {}), [hosts.length, pathAnswer]);
  for (const { id } of path.tracks) lanes.set(id, 1);
  const tracks = [...path.tracks, ...(window?.tracks ?? [])];

  const collapsed = listOf(address.collapsed);
  const layout = layOut(
    tracks,
    { collapsed, pinned: listOf(address.pinned), filter, lanes },
    scrollTop,
    height,
  );
  const isSettled = isCurrent && pathAnswer !== undefined;
  const scrollTo = useScrolling(scroller, layout, scrollTop, isSettled);
  const setView = (next: Span) => amend({ view: spanText(keptWithin(next, full)) });
  const show = (event: Slice | Link) => {
    const track = tracks.find(({ id }) => id === event.track);
    scrollTo(event);
    amend({
      ...NO_SELECTION,
      event: eventText(event),
      view: spanText(viewOf(event, view)),
      rows: track && passes(track, filter) ? filter : "",
      collapsed: collapsed
        .filter((id) => id !== event.track && id !== String(track?.group))
        .join("*"),
    });
  };
  const { range, details, recorded } = useSelection(trace, tracks, show);
  const chooseRange = (next: Range, isFinal: boolean) => {
    setDragged(isFinal ? undefined : next);
    if (isFinal) amend({ event: "", range: spanText(next.span), rangeRows: next.rows.join("*") });
  };
  const tracksInRange = range?.rows.length
    ? rowsBetween(layout, range.rows).flatMap((row) => row.track ?? [])
    : tracks.filter((track) => passes(track, filter));

  const scene: Scene = {
    layout,
    view,
    width,
    height,
    gaps,
    matches: query && window?.matches,
    isCritical: path.has,
    selected: details.value,
    range: dragged ?? range,
  };
  const rows = (
    <div style={{ height: `${Math.max(layout.height, height)}px` }}>
      <div class="viewport" style={{ height: `${height}px` }}>
        <Labels {...scene} />
        <Surface
          scene={scene}
          onView={setView}
          onScroll={(top) => scroller.current?.scrollBy({ top })}
          onSelect={(slice) => amend({ ...NO_SELECTION, event: eventText(slice) })}
          onRange={chooseRange}
        />
      </div>
    </div>
  );
  const places = [
    ...landmarks,
    ...(path.span ? [{ label: "Critical path", span: path.span }] : []),
    { label: "Everything", span: full },
  ];
  return (
    <div
      class="timeline"
      aria-busy={typed !== query || (!isSettled && outcome.error === undefined)}
    >
      <Toolbar landmarks={places}>
        <Search
          trace={trace}
          query={typed}
          matches={typed === query ? matches : {}}
          view={view}
          selected={recorded}
          onShow={show}
        />
      </Toolbar>
      <Strip
        full={full}
        view={view}
        steps={steps}
        matches={matches.value?.sample ?? []}
        gaps={gaps}
        onView={setView}
      />
      <div
        ref={scroller}
        class="rows"
        onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
      >
        <Loaded from={outcome}>
          {() =>
            tracks.length > 0 ? rows : <Empty title="The capture has no events" reasons={notes} />
          }
        </Loaded>
      </div>
      {(range || address.event) && (
        <Panel onClose={() => amend(NO_SELECTION)}>
          {range ? (
            <RangePanel trace={trace} span={range.span} tracks={tracksInRange} />
          ) : (
            <Loaded from={details}>
              {(found) => found && <EventPanel details={found} onShow={show} />}
            </Loaded>
          )}
        </Panel>
      )}
      <NotesBar notes={[...notes, ...path.notes]} />
    </div>
  );
}
