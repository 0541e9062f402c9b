// Which rows the timeline has, and where each lies.

import type { Track } from "../data/trace";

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
  /** From top to bottom, with the pinned ones first. */
  rows: PlacedRow[];
  /** Those in view. What stays in place comes last, since it covers the others. */
  visible: PlacedRow[];
  /** Where the ruler, the pinned rows and the heading that stays in view end. */
  fixedHeight: number;
  height: number;
}

export interface Arrangement {
  collapsed: string[];
  pinned: string[];
  /** Words that a row's name, or its process's, must have. */
  filter: string;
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

export function passes(track: Track, filter: string): boolean {
  const names = `${track.name} ${track.process}`.toLowerCase();
  return filter
    .toLowerCase()
    .split(" ")
    .every((word) => names.includes(word));
}

/** Tracks that have shown no event so far get no row. */
export function layOut(
  tracks: Track[],
  arrangement: Arrangement,
  scrollTop: number,
  viewHeight: number,
): Layout {
  let top = RULER_PX;
  const place = (row: PlacedRow) => {
    top += row.height;
    return row;
  };
  const isPinned = (track: Track) => arrangement.pinned.includes(track.id);
  const pinned = tracks.filter(isPinned).map((track) => place(trackRow(track, top, arrangement)));
  const pinnedHeight = top;

  const rest = tracks.filter(
    (track) =>
      !isPinned(track) && arrangement.lanes.has(track.id) && passes(track, arrangement.filter),
  );
  rest.sort((a, b) => a.group - b.group);
  const rows: PlacedRow[] = [];
  let process = "";
  top -= scrollTop;
  for (const track of rest) {
    const id = String(track.group);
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
  const heading = rows.findLast((row) => !row.track && row.top <= pinnedHeight);
  const isInView = (row: PlacedRow) => row.top < viewHeight && row.top + row.height > pinnedHeight;
  return {
    rows: [...pinned, ...rows],
    visible: [
      ...rows.filter((row) => row !== heading && isInView(row)),
      ...(heading ? [{ ...heading, top: pinnedHeight }] : []),
      ...pinned,
    ],
    fixedHeight: pinnedHeight + HEADING_PX,
    height: top + scrollTop,
  };
}

/** The rows from one to another, in either order. Without two that exist, all. */
export function rowsBetween({ rows }: Layout, ids: string[]): PlacedRow[] {
  const ends = ids.map((id) => rows.findIndex((row) => row.id === id)).filter((at) => at >= 0);
  return ends.length === 2 ? rows.slice(Math.min(...ends), Math.max(...ends) + 1) : rows;
}

export function laneTop(row: PlacedRow, lane: number): number {
  return row.top + GAP_PX / 2 + Math.min(lane, row.lanes - 1) * LANE_PX;
}

export function rowAt({ visible }: Layout, y: number): PlacedRow | undefined {
  return y < RULER_PX
    ? undefined
    : visible.findLast((row) => row.top <= y && y < row.top + row.height);
}
