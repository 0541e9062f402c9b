// Which rows the timeline has, and where each lies.

import { pidOf, type Track } from "../data/trace";

export const RULER_PX = 26;
export const LANE_PX = 18;
const HEADING_PX = 26;
const COUNTER_PX = 44;
const GAP_PX = 6;

export interface PlacedRow {
  /** A track's id, or a process's for its heading. */
  id: string;
  label: string;
  track?: Track;
  /** From the top of the view, after scrolling. */
  top: number;
  height: number;
  lanes: number;
  isCollapsed: boolean;
  isPinned: boolean;
}

export interface Layout {
  /** Pinned rows come last, since they cover the others. */
  rows: PlacedRow[];
  /** Where the ruler and the pinned rows end. */
  fixedHeight: number;
  height: number;
}

export interface Arrangement {
  collapsed: string[];
  pinned: string[];
  /** The most lanes that each track has needed, so that rows do not jump while panning. */
  lanes: Map<string, number>;
}

function trackRow(track: Track, top: number, arrangement: Arrangement): PlacedRow {
  const isCollapsed = arrangement.collapsed.includes(track.id);
  const isPinned = arrangement.pinned.includes(track.id);
  const lanes = isCollapsed ? 1 : Math.max(1, arrangement.lanes.get(track.id) ?? 0);
  const isGraph = track.samples.length > 0 && !isCollapsed;
  const height = isGraph ? COUNTER_PX : lanes * LANE_PX + GAP_PX;
  const label = isPinned ? `${track.name} · ${track.process}` : track.name;
  return { id: track.id, label, track, top, height, lanes, isCollapsed, isPinned };
}

/** Tracks that have shown no event so far get no row. */
export function layOut(tracks: Track[], arrangement: Arrangement, scrollTop: number): Layout {
  let top = RULER_PX;
  const place = (row: PlacedRow) => {
    top += row.height;
    return row;
  };
  const isPinned = (track: Track) => arrangement.pinned.includes(track.id);
  const pinned = tracks.filter(isPinned).map((track) => place(trackRow(track, top, arrangement)));
  const fixedHeight = top;

  const rest = tracks.filter((track) => !isPinned(track) && arrangement.lanes.has(track.id));
  rest.sort((a, b) => Number(pidOf(a.id)) - Number(pidOf(b.id)));
  const rows: PlacedRow[] = [];
  let process = "";
  top -= scrollTop;
  for (const track of rest) {
    const id = pidOf(track.id);
    const isCollapsed = arrangement.collapsed.includes(id);
    if (id !== process) {
      const label = track.process;
      rows.push(
        place({ id, label, top, height: HEADING_PX, lanes: 0, isCollapsed, isPinned: false }),
      );
      process = id;
    }
    if (!isCollapsed) rows.push(place(trackRow(track, top, arrangement)));
  }
  return { rows: [...rows, ...pinned], fixedHeight, height: top + scrollTop };
}

export function laneTop(row: PlacedRow, lane: number): number {
  return row.top + GAP_PX / 2 + Math.min(lane, row.lanes - 1) * LANE_PX;
}

export function rowAt({ rows }: Layout, y: number): PlacedRow | undefined {
  return y < RULER_PX
    ? undefined
    : rows.findLast((row) => row.top <= y && y < row.top + row.height);
}
