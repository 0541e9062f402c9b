// Boxes joined by arrows, laid out from top to bottom or from left to right.

import { Graph, layout } from "@dagrejs/dagre";
import { curveBasis, line } from "d3-shape";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { largest, shortened } from "./format";

const LINE_PX = 16;
const CHARACTER_PX = 7;
const PADDING_PX = 8;
const LONGEST_LINE = 34;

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

export function Diagram({ drawing, onOpen }: { drawing: Drawing; onOpen?: (id: string) => void }) {
  const graph = useMemo(() => arranged(drawing), [drawing]);
  const frame = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const marked = graph.node(`n${drawing.nodes.findIndex((node) => node.isMarked)}`);
    const element = frame.current;
    if (marked)
      element?.scrollTo(marked.x - element.clientWidth / 2, marked.y - element.clientHeight / 2);
  }, [graph, drawing]);
  const { width = 0, height = 0 } = graph.graph();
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
    <div ref={frame} class="diagram">
      <div style={{ width: `${width}px`, height: `${height}px` }}>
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
  );
}
