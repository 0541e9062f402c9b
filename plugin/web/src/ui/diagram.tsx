// Boxes joined by arrows, laid out from top to bottom or from left to right.

import { Graph, layout } from "@dagrejs/dagre";
import { curveBasis, line } from "d3-shape";
import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { largest, shortened } from "./format";
import { useSize } from "./hooks";

const LINE_PX = 16;
const CHARACTER_PX = 7.6;
const PADDING_PX = 8;
const LONGEST_LINE = 34;
const TALLEST_SHARE = 0.62;
const ZOOM_PER_CLICK = 1.4;
const ZOOM_PER_WHEEL_PX = 0.003;
const LARGEST_SCALE = 2;

export interface DiagramNode {
  id: string;
  /** The first is its title. */
  lines: string[];
  colour: string;
  isMarked?: boolean;
}

export interface Drawing {
  nodes: DiagramNode[];
  edges: { from: string; to: string }[];
  direction: "TB" | "LR";
}

const curve = line<{ x: number; y: number }>(
  ({ x }) => x,
  ({ y }) => y,
).curve(curveBasis);

function arranged({ nodes, edges, direction }: Drawing) {
  const graph = new Graph();
  graph.setGraph({ rankdir: direction, ranksep: 36, nodesep: 20, marginx: 8, marginy: 8 });
  // The library keys plain objects by id, so names from a capture are not used as ids.
  const keys = new Map(nodes.map(({ id }, i) => [id, `n${i}`]));
  for (const [i, { lines }] of nodes.entries()) {
    const characters = Math.min(LONGEST_LINE, largest(lines.map((text) => text.length)));
    const width = characters * CHARACTER_PX + 2 * PADDING_PX;
    graph.setNode(`n${i}`, { width, height: lines.length * LINE_PX + PADDING_PX + 2 });
  }
  for (const { from, to } of edges) {
    const [tail, head] = [keys.get(from), keys.get(to)];
    if (tail && head) graph.setEdge(tail, head, {});
  }
  if (nodes.length > 0) layout(graph);
  return graph;
}

/** It starts out fitted to its frame, and zooms in on the marked node. */
export function Diagram({ drawing, onOpen }: { drawing: Drawing; onOpen?: (id: string) => void }) {
  const graph = useMemo(() => arranged(drawing), [drawing]);
  const { width = 1, height = 1 } = graph.graph();
  const { ref: frame, width: frameWidth } = useSize<HTMLDivElement>();
  const tallest = TALLEST_SHARE * innerHeight;
  const fitted = Math.min(1, frameWidth / width, tallest / height);
  const [zoom, setZoom] = useState<{ of: Drawing; scale: number }>();
  const scale = zoom?.of === drawing ? zoom.scale : fitted;
  const frameHeight = Math.min(height * scale, tallest);
  const zoomBy = (factor: number) =>
    setZoom({ of: drawing, scale: Math.max(fitted, Math.min(LARGEST_SCALE, scale * factor)) });
  const onWheel = (event: WheelEvent) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY * ZOOM_PER_WHEEL_PX));
  };
  useLayoutEffect(() => {
    const marked = graph.node(`n${drawing.nodes.findIndex((node) => node.isMarked)}`);
    const { x, y } = marked ?? { x: width / 2, y: height / 2 };
    frame.current?.scrollTo(x * scale - frameWidth / 2, y * scale - frameHeight / 2);
  }, [graph, zoom]);
  const box = ({ id, lines, colour, isMarked }: DiagramNode, i: number) => {
    const { x, y, width, height } = graph.node(`n${i}`);
    const place = {
      left: `${x - width / 2}px`,
      top: `${y - height / 2}px`,
      width: `${width}px`,
      height: `${height}px`,
    };
    return (
      <button
        key={id}
        type="button"
        title={lines.join("\n")}
        aria-current={isMarked}
        style={{ ...place, background: colour }}
        onClick={() => onOpen?.(id)}
      >
        {lines.map((text) => shortened(text, LONGEST_LINE)).join("\n")}
      </button>
    );
  };
  return (
    <div class="diagram">
      <div class="zoom">
        <button type="button" aria-label="Zoom out" onClick={() => zoomBy(1 / ZOOM_PER_CLICK)}>
          −
        </button>
        <button type="button" aria-label="Zoom in" onClick={() => zoomBy(ZOOM_PER_CLICK)}>
          +
        </button>
        <button type="button" onClick={() => setZoom(undefined)}>
          Fit
        </button>
      </div>
      <div
        ref={frame}
        class="frame"
        style={{ maxHeight: `${tallest}px`, overflow: scale > fitted ? "auto" : "hidden" }}
        onWheel={onWheel}
      >
        <div class="sheet" style={{ width: `${width * scale}px`, height: `${height * scale}px` }}>
          <div style={{ width: `${width}px`, height: `${height}px`, scale: String(scale) }}>
            <svg width={width} height={height} aria-hidden="true">
              <marker
                id="head"
                viewBox="0 0 8 8"
                refX={8}
                refY={4}
                markerWidth={7}
                markerHeight={7}
                orient="auto"
              >
                <polygon points="0,0 8,4 0,8" />
              </marker>
              {graph.edges().map((edge) => (
                <path
                  key={edge.v + edge.w}
                  d={curve(graph.edge(edge).points) ?? ""}
                  marker-end="url(#head)"
                />
              ))}
            </svg>
            {drawing.nodes.map(box)}
          </div>
        </div>
      </div>
    </div>
  );
}
