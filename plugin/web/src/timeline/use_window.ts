// Keeps the events of the view loaded, with one request at a time.

import { useEffect, useMemo, useState } from "preact/hooks";
import type { Answer, Trace } from "../data/source";
import type { Span, TraceWindow } from "../data/trace";
import { messageOf, type Outcome } from "../ui/loading";

/** How far past each side of the view to load, as a share of it. */
const MARGIN = 0.25;
/** How far a thinned window may be magnified before a finer one is fetched. */
const MOST_MAGNIFICATION = 1.3;

class WindowLoader {
  outcome: Outcome<Answer<TraceWindow>> = {};
  readonly lanes = new Map<string, number>();
  private loadedFor?: Span;
  private wanted?: { view: Span | undefined; width: number };
  private isBusy = false;

  constructor(
    private readonly trace: Trace,
    private readonly onChange: () => void,
  ) {}

  async want(view: Span | undefined, width: number): Promise<void> {
    this.wanted = { view, width };
    if (this.isBusy) return;
    this.isBusy = true;
    for (let next: typeof this.wanted | undefined = this.wanted; next; next = this.wanted) {
      this.wanted = undefined;
      if (!this.covers(next.view)) await this.load(next.view, next.width);
    }
    this.isBusy = false;
  }

  private covers(view: Span | undefined): boolean {
    const loaded = this.outcome.value?.value;
    if (!loaded || !this.loadedFor) return false;
    const [start, end] = view ?? loaded.full;
    const [loadedStart, loadedEnd] = padded(this.loadedFor);
    const magnification = (this.loadedFor[1] - this.loadedFor[0]) / (end - start);
    const isSharp = !loaded.isThinned || magnification <= MOST_MAGNIFICATION;
    return isSharp && loadedStart <= start && end <= loadedEnd;
  }

  private async load(view: Span | undefined, width: number): Promise<void> {
    try {
      const steps = view ? width * (1 + 2 * MARGIN) : width;
      const answer = await this.trace.window(view && padded(view), steps);
      for (const { id, lanes, samples } of answer.value.tracks) {
        if (lanes + samples.length > 0)
          this.lanes.set(id, Math.max(lanes, this.lanes.get(id) ?? 0));
      }
      this.outcome = { value: answer };
      this.loadedFor = view ?? answer.value.full;
    } catch (error) {
      this.outcome = { error: messageOf(error) };
    }
    this.onChange();
  }
}

function padded([start, end]: Span): Span {
  return [start - (end - start) * MARGIN, end + (end - start) * MARGIN];
}

export function useWindow(trace: Trace, view: Span | undefined, width: number) {
  const [, setLoads] = useState(0);
  const loader = useMemo(() => new WindowLoader(trace, () => setLoads((n) => n + 1)), [trace]);
  useEffect(() => {
    if (width > 0) loader.want(view, width);
  }, [loader, view, width]);
  return { outcome: loader.outcome, lanes: loader.lanes };
}
