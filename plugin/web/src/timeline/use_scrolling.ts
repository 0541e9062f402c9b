// Scrolls the rows to where a link or a selection wants them.

import type { RefObject } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { type EventId, isSameEvent } from "../data/trace";
import { remember, useAddress, visit } from "../ui/address";
import { LANE_PX, type Layout, laneTop } from "./layout";
import { listOf, parseEvent } from "./view";

/** Rows grow as events load, so the address has a row and how far into it the view starts. */
function placeText({ rows, fixedHeight }: Layout): string {
  const row = rows.findLast((each) => !each.isPinned && each.top <= fixedHeight);
  return row ? `${row.id}*${Math.round(fixedHeight - row.top)}` : "";
}

function distanceToPlace({ rows, fixedHeight }: Layout, text: string): number {
  const [id, offset] = listOf(text);
  const row = rows.find((each) => each.id === id);
  return row ? row.top + Math.min(Number(offset) || 0, row.height) - fixedHeight : 0;
}

/** 0 if its lane is in view. Otherwise it goes to the middle. */
function distanceToEvent({ rows, fixedHeight }: Layout, event: EventId, height: number): number {
  const row = rows.find(({ id }) => id === event.track);
  if (!row || row.isPinned) return 0;
  const top = laneTop(row, row.track?.slices.find((each) => isSameEvent(each, event))?.lane ?? 0);
  return fixedHeight <= top && top + LANE_PX <= height ? 0 : top - (fixedHeight + height) / 2;
}

/**
 * `layout` is for `scrollTop`. Nothing moves until `isSettled`, when the rows have their heights.
 * Returns a function that brings an event into view.
 */
export function useScrolling(
  scroller: RefObject<HTMLElement | null>,
  layout: Layout,
  scrollTop: number,
  isSettled: boolean,
) {
  const address = useAddress();
  const target = useRef<string | EventId | undefined>(undefined);
  useLayoutEffect(() => {
    target.current = address.top || parseEvent(address.event);
  }, [visit()]);
  useLayoutEffect(() => {
    const [element, wanted] = [scroller.current, target.current];
    if (!element || !wanted || !isSettled) return;
    target.current = undefined;
    const distance =
      typeof wanted === "string"
        ? distanceToPlace(layout, wanted)
        : distanceToEvent(layout, wanted, element.clientHeight);
    if (distance !== 0) element.scrollTop = scrollTop + distance;
  });
  useLayoutEffect(() => {
    if (!target.current) remember({ top: scrollTop > 0 ? placeText(layout) : "" });
  }, [scrollTop]);
  return (event: EventId) => {
    target.current = event;
  };
}
