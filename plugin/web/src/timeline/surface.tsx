// The canvas, and what the pointer and the keys do on it.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Slice, Span } from "../data/trace";
import { micros, shortened } from "../ui/format";
import { useKeys } from "../ui/hooks";
import { useTheme } from "../ui/theme";
import { draw, type Range, type Scene, sliceAt } from "./draw";
import { RULER_PX, rowAt } from "./layout";
import { shifted, zoomed } from "./view";

const CLICK_SLACK_PX = 4;
const ZOOM_PER_WHEEL_PX = 0.002;
const ZOOM_PER_KEY = 1.35;
const PAN_PER_KEY = 0.12;
const LINE_PX = 33;

interface Props {
  scene: Scene;
  onView: (view: Span) => void;
  onScroll: (byPx: number) => void;
  onSelect: (slice: Slice | undefined) => void;
  /** Called while a range is dragged, and at last with `isFinal`. */
  onRange: (range: Range, isFinal: boolean) => void;
}

interface Drag {
  x: number;
  y: number;
  lastY: number;
  view: Span;
  selectsRange: boolean;
  hasMoved: boolean;
}

export function Surface({ scene, onView, onScroll, onSelect, onRange }: Props) {
  const { view, width, height } = scene;
  const canvas = useRef<HTMLCanvasElement>(null);
  const drag = useRef<Drag | undefined>(undefined);
  const [pointer, setPointer] = useState<{ x: number; y: number }>();
  const theme = useTheme();

  useLayoutEffect(() => {
    if (canvas.current) draw(canvas.current, scene);
  }, [scene, theme]);

  const anchor = pointer ? pointer.x / width : 0.5;
  useKeys({
    w: () => onView(zoomed(view, 1 / ZOOM_PER_KEY, anchor)),
    s: () => onView(zoomed(view, ZOOM_PER_KEY, anchor)),
    a: () => onView(shifted(view, -PAN_PER_KEY)),
    d: () => onView(shifted(view, PAN_PER_KEY)),
  });

  const onWheel = (event: WheelEvent) => {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : LINE_PX;
    const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
    if (event.shiftKey || Math.abs(dx) > Math.abs(dy)) onView(shifted(view, (dx || dy) / width));
    else onView(zoomed(view, Math.exp(dy * ZOOM_PER_WHEEL_PX), event.offsetX / width));
  };

  /** A drag that starts in the ruler takes all rows. */
  const rangeTo = (from: Drag, x: number, y: number): Range => {
    const { layout } = scene;
    const timeAt = (px: number) => view[0] + ((view[1] - view[0]) * px) / width;
    const idAt = (px: number) =>
      (rowAt(layout, Math.max(px, RULER_PX)) ?? layout.rows.at(-1))?.id ?? "";
    return {
      span: [timeAt(Math.min(from.x, x)), timeAt(Math.max(from.x, x))],
      rows: from.y < RULER_PX ? [] : [idAt(from.y), idAt(Math.min(y, height - 1))],
    };
  };

  const onPointerDown = ({ offsetX: x, offsetY: y, shiftKey, button, pointerId }: PointerEvent) => {
    if (button !== 0) return;
    canvas.current?.setPointerCapture(pointerId);
    drag.current = {
      x,
      y,
      lastY: y,
      view,
      selectsRange: shiftKey || y < RULER_PX,
      hasMoved: false,
    };
  };

  const onPointerMove = ({ offsetX: x, offsetY: y }: PointerEvent) => {
    setPointer({ x, y });
    const from = drag.current;
    if (!from) return;
    from.hasMoved ||= Math.hypot(x - from.x, y - from.y) > CLICK_SLACK_PX;
    if (!from.hasMoved) return;
    if (from.selectsRange) return onRange(rangeTo(from, x, y), false);
    onView(shifted(from.view, (from.x - x) / width));
    onScroll(from.lastY - y);
    from.lastY = y;
  };

  const onPointerUp = ({ offsetX: x, offsetY: y }: PointerEvent) => {
    const from = drag.current;
    drag.current = undefined;
    if (from && !from.hasMoved) onSelect(sliceAt(scene, x, y));
    else if (from?.selectsRange) onRange(rangeTo(from, x, y), true);
  };

  const hovered = pointer && !drag.current && sliceAt(scene, pointer.x, pointer.y);
  return (
    <div class="surface">
      <canvas
        ref={canvas}
        aria-label="Timeline. W and S zoom, A and D pan."
        style={{ width: `${width}px`, height: `${height}px`, cursor: hovered ? "pointer" : "grab" }}
        onWheel={onWheel}
        onPointerDown={onPointerDown}
        onPointerMove={onPointerMove}
        onPointerUp={onPointerUp}
        onPointerLeave={() => setPointer(undefined)}
      />
      {hovered && (
        <div
          role="tooltip"
          style={{
            top: `${pointer.y + (pointer.y > height - 50 ? -36 : 16)}px`,
            [pointer.x < width / 2 ? "left" : "right"]:
              `${Math.min(pointer.x, width - pointer.x) + 8}px`,
          }}
        >
          <strong>{micros(hovered.duration)}</strong> {shortened(hovered.name, 70)}
        </div>
      )}
    </div>
  );
}
