// The timeline's part of the address, and ways to move the view.

import type { Params } from "../data/source";
import { type EventId, endOf, type Span } from "../data/trace";
import { pageAddress } from "../ui/address";

const SHORTEST_US = 0.01;
/** An event that is shown takes at least this share of the view. */
const LEAST_SHARE = 0.02;
/** A link to an event opens on this many times its length, and on no less than the time. */
const [SURROUNDINGS, LEAST_SURROUNDINGS_US] = [12, 1];

type Timed = EventId & { duration: number };

/** In the address a span is "START_END" in milliseconds, to the picosecond. */
export function spanText(span: Span | undefined): string {
  return span?.map((us) => Number((us / 1000).toFixed(9))).join("_") ?? "";
}

export function parseSpan(text: string | undefined): Span | undefined {
  const [start = NaN, end = NaN] = (text ?? "").split("_").map((ms) => Number(ms) * 1000);
  return Number.isFinite(end - start) && start < end ? [start, end] : undefined;
}

export function eventText(event: EventId | undefined): string {
  return event ? [event.track, event.start, event.serial].join("*") : "";
}

export function parseEvent(text: string | undefined): EventId | undefined {
  const [track, start, serial] = (text ?? "").split("*");
  return track && serial ? { track, start: Number(start), serial: Number(serial) } : undefined;
}

/** In the address a list of ids has stars between them. */
export const listOf = (text: string | undefined) => (text ? text.split("*") : []);

export function toggled(text: string | undefined, id: string): string {
  const ids = listOf(text);
  return (ids.includes(id) ? ids.filter((each) => each !== id) : [...ids, id]).join("*");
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

function centredOn(event: Timed, length: number): Span {
  const middle = event.start + event.duration / 2;
  return zoomed([middle - length / 2, middle + length / 2], 1, 0.5);
}

/** The view that shows an event, moved and zoomed no more than that takes. */
export function viewOf(event: Timed, view: Span): Span {
  const length = view[1] - view[0];
  const least = event.duration > SHORTEST_US ? event.duration / LEAST_SHARE : length;
  const wanted = Math.max(event.duration * 1.2, Math.min(length, least));
  const isInView = view[0] <= event.start && endOf(event) <= view[1];
  return wanted === length && isInView ? view : centredOn(event, wanted);
}

/** The address of the timeline with this event selected. */
export function eventAddress(event: Timed, more: Params): Params {
  const view = centredOn(event, Math.max(SURROUNDINGS * event.duration, LEAST_SURROUNDINGS_US));
  return pageAddress("timeline", { view: spanText(view), event: eventText(event), ...more });
}

/** The address of a moment in the timeline. */
export function momentAddress(startMs: number, endMs: number, more: Params = {}): Params {
  const view = spanText(framed([startMs * 1000, endMs * 1000]));
  return pageAddress("timeline", { view, ...more });
}
