// Keeps the events of the view loaded, with one request at a time.

import { useEffect, useMemo, useState } from "preact/hooks";
import type { Answer, Trace } from "../data/source";
import type { Query, Span, TraceWindow } from "../data/trace";
import { messageOf, type Outcome } from "../ui/loading";

/** How far past each side of the view to load, as a share of it. */
const MARGIN = 0.25;
/** How far a thinned window may be magnified before a finer one is fetched. */
const MOST_MAGNIFICATION = 1.3;

interface Wish {
  /** Without one, everything. */
  view: Span | undefined;
  width: number;
  query: Query | undefined;
}

class WindowLoader {
  outcome: Outcome<Answer<TraceWindow>> = {};
  readonly lanes = new Map<string, number>();
  private loadedFor?: { span: Span; query: Query | undefined };
  private wanted?: Wish;
  private isBusy = false;

  constructor(
    private readonly trace: Trace,
    private readonly onChange: () => void,
  ) {}

  async want(wish: Wish): Promise<void> {
    this.wanted = wish;
    if (this.isBusy) return;
    this.isBusy = true;
    for (let next: Wish | undefined = wish; next; next = this.wanted) {
      this.wanted = undefined;
      if (!this.covers(next)) await this.load(next);
    }
    this.isBusy = false;
  }

  covers({ view, query }: Wish): boolean {
    const loaded = this.outcome.value?.value;
    if (!loaded || !this.loadedFor || this.loadedFor.query !== query) return false;
    const { span } = this.loadedFor;
    const [start, end] = view ?? loaded.full;
    const [loadedStart, loadedEnd] = padded(span);
    const isSharp = !loaded.isThinned || span[1] - span[0] <= MOST_MAGNIFICATION * (end - start);
    return isSharp && loadedStart <= start && end <= loadedEnd;
  }

  private async load({ view, width, query }: Wish): Promise<void> {
    try {
      const steps = view ? width * (1 + 2 * MARGIN) : width;
      const answer = await this.trace.window(view && padded(view), steps, query);
      for (const { id, lanes, samples } of answer.value.tracks) {
        if (lanes + samples.length > 0)
          this.lanes.set(id, Math.max(lanes, this.lanes.get(id) ?? 0));
      }
      this.outcome = { value: answer };
      this.loadedFor = { span: view ?? answer.value.full, query };
    } catch (error) {
      this.outcome = { error: messageOf(error) };
    }
    this.onChange();
  }
}

function padded([start, end]: Span): Span {
  return [start - (end - start) * MARGIN, end + (end - start) * MARGIN];
}

export function useWindow(trace: Trace, wish: Wish) {
  const [, setLoads] = useState(0);
  const loader = useMemo(() => new WindowLoader(trace, () => setLoads((n) => n + 1)), [trace]);
  useEffect(() => {
    if (wish.width > 0) loader.want(wish);
  }, [loader, wish.view, wish.width, wish.query]);
  return { outcome: loader.outcome, lanes: loader.lanes, isCurrent: loader.covers(wish) };
}
