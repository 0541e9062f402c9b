// The whole capture in one strip: its steps, the search's matches, and the part in view.

import { scaleLinear } from "d3-scale";
import { endOf, type Slice, type Span } from "../data/trace";
import { useSize } from "../ui/hooks";

const HEIGHT_PX = 26;
const NARROWEST_VIEW_PX = 3;

interface Props {
  full: Span;
  view: Span;
  steps: Span[];
  matches: Slice[];
  gaps: Span[];
  onView: (view: Span) => void;
}

export function Strip({ full, view, steps, matches, gaps, onView }: Props) {
  const { ref, width } = useSize<HTMLDivElement>();
  const x = scaleLinear(full, [0, width]).clamp(true);
  // One path for all, with each box once, since there may be very many.
  const boxes = (spans: Span[], top: number, height: number) => {
    const each = spans.map(([start, end]) => {
      const left = Math.min(Math.floor(x(start)), width - 2);
      return `M${left},${top}h${Math.max(2, Math.round(x(end)) - left - 1)}v${height}H${left}z`;
    });
    return [...new Set(each)].join("");
  };
  const moveTo = (event: PointerEvent) => {
    if (event.buttons !== 1) return;
    const middle = x.invert(event.clientX - (ref.current?.getBoundingClientRect().left ?? 0));
    const half = (view[1] - view[0]) / 2;
    onView([middle - half, middle + half]);
  };
  return (
    <div ref={ref} class="strip" onPointerDown={moveTo} onPointerMove={moveTo}>
      <svg width={width} height={HEIGHT_PX} aria-label="The whole capture">
        <path class="steps" d={boxes(steps, 3, HEIGHT_PX - 9)} />
        <path
          class="matches"
          d={boxes(
            matches.map((it) => [it.start, endOf(it)]),
            6,
            HEIGHT_PX - 15,
          )}
        />
        {gaps.map(([start, end]) => (
          <line
            key={start}
            class="gap"
            x1={x(start)}
            x2={x(end)}
            y1={HEIGHT_PX - 3}
            y2={HEIGHT_PX - 3}
          />
        ))}
        <rect
          class="view"
          x={x(view[0])}
          y={1}
          width={Math.max(NARROWEST_VIEW_PX, x(view[1]) - x(view[0]))}
          height={HEIGHT_PX - 2}
        />
      </svg>
    </div>
  );
}
