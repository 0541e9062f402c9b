import { scaleLinear } from "d3-scale";
import { area, curveStepAfter } from "d3-shape";
import { Chart, type Plot, ticksOf } from "./chart";
import { seriesColour } from "./colours";
import { bytes, number } from "./format";

export type MemoryPoint = [x: number, bytes: number];

interface Props {
  /** They ascend in x. */
  points: MemoryPoint[];
  /** The moment that the table of what is live is of. */
  peak: MemoryPoint;
  xTitle: string;
}

export function MemoryChart({ points, peak: [peakAt, most], xTitle }: Props) {
  const unit = 1024 ** Math.max(0, Math.floor(Math.log2(most) / 10));
  const plot = (width: number, height: number): Plot => {
    const x = scaleLinear([points[0]?.[0] ?? 0, points.at(-1)?.[0] ?? 1], [0, width]);
    const y = scaleLinear([0, (1.1 * most) / unit || 1], [height, 0]);
    const outline = area<MemoryPoint>(
      ([at]) => x(at),
      height,
      ([, used]) => y(used / unit),
    );
    const isLeft = x(peakAt) < width / 2;
    const marks = (
      <>
        <path
          d={outline.curve(curveStepAfter)(points) ?? ""}
          fill={seriesColour(4)}
          fill-opacity={0.5}
          stroke={seriesColour(0)}
        />
        <circle class="peak" cx={x(peakAt)} cy={y(most / unit)} r={4} fill={seriesColour(5)} />
        <text
          x={x(peakAt) + (isLeft ? 8 : -8)}
          y={y(most / unit) - 6}
          text-anchor={isLeft ? "start" : "end"}
        >
          Peak: {bytes(most)}
        </text>
      </>
    );
    const count = width / 120;
    return {
      xTicks: ticksOf(x, x.ticks(count), x.tickFormat(count)),
      yTicks: ticksOf(y, y.ticks(5), number),
      marks,
    };
  };
  return <Chart xTitle={xTitle} yTitle={`In use (${bytes(unit).slice(2)})`} plot={plot} />;
}
