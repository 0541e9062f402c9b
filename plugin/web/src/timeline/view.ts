// The timeline's part of the address, and ways to move the view.

import type { Params } from "../data/source";
import type { EventId, Span } from "../data/trace";
import { pageAddress } from "../ui/address";

const SHORTEST_US = 0.01;

/** In the address a span is "START_END" in milliseconds, to the picosecond. */
export function spanText(span: Span | undefined): string {
  return span?.map((us) => Number((us / 1000).toFixed(9))).join("_") ?? "";
}

export function parseSpan(text: string | undefined): Span | undefined {
  const [start = NaN, end = NaN] = (text ?? "").split("_").map((ms) => Number(ms) * 1000);
  return Number.isFinite(end - start) && start < end ? [start, end] : undefined;
}

export function eventText(event: EventId | undefined): string {
  return event ? [event.track, event.start, event.serial, event.name].join("*") : "";
}

export function parseEvent(text: string | undefined): EventId | undefined {
  const [track, start, serial, ...name] = (text ?? "").split("*");
  if (!track || name.length === 0) return undefined;
  return { track, start: Number(start), serial: Number(serial), name: name.join("*") };
}

/** `anchor` is the share of the view's width that stays in place. */
export function zoomed([start, end]: Span, factor: number, anchor: number): Span {
  const length = Math.max(SHORTEST_US, (end - start) * factor);
  const first = start + (end - start - length) * anchor;
  return [first, first + length];
}

export function shifted([start, end]: Span, share: number): Span {
  return [start + (end - start) * share, end + (end - start) * share];
}

export const framed = (span: Span) => zoomed(span, 1.06, 0.5);

export function keptWithin([start, end]: Span, full: Span): Span {
  const [first, last] = framed(full);
  const length = Math.min(end - start, last - first);
  const kept = Math.max(first, Math.min(start, last - length));
  return [kept, kept + length];
}

/** The address of a moment in the timeline. */
export function momentAddress(startMs: number, endMs: number, more: Params = {}): Params {
  const view = spanText(framed([startMs * 1000, endMs * 1000]));
  return pageAddress("timeline", { view, ...more });
}
