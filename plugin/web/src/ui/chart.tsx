// The frame that the charts share: size, axes, grid and titles.

import type { ComponentChildren } from "preact";
import { useSize } from "./hooks";

const MARGIN = { top: 12, right: 20, bottom: 42, left: 78 };

export interface Tick {
  at: number;
  label: string;
}

export interface Plot {
  xTicks: Tick[];
  yTicks: Tick[];
  marks: ComponentChildren;
}

export function ticksOf(
  scale: (value: number) => number,
  values: number[],
  format: (value: number) => string,
): Tick[] {
  return values.map((value) => ({ at: scale(value), label: format(value) }));
}

/** From the power of ten below the values to that above, for a logarithmic axis. */
export function decades(values: number[]): number[] {
  const logs = values.map(Math.log10);
  const first = Math.floor(logs.reduce((least, each) => Math.min(least, each)));
  const last = Math.ceil(logs.reduce((most, each) => Math.max(most, each), first + 1));
  return Array.from({ length: last - first + 1 }, (_, i) => 10 ** (first + i));
}

interface Props {
  xTitle: string;
  yTitle: string;
  height?: number;
  /** Given the size of the area within the axes. */
  plot: (width: number, height: number) => Plot;
}

export function Chart({ xTitle, yTitle, height = 240, plot }: Props) {
  const { ref, width } = useSize<HTMLDivElement>();
  const innerWidth = Math.max(1, width - MARGIN.left - MARGIN.right);
  const innerHeight = height - MARGIN.top - MARGIN.bottom;
  const { xTicks, yTicks, marks } = plot(innerWidth, innerHeight);
  return (
    <div ref={ref} class="chart">
      <svg width={width} height={height} aria-label={`${yTitle} by ${xTitle}`}>
        <g transform={`translate(${MARGIN.left},${MARGIN.top})`}>
          {yTicks.map(({ at, label }) => (
            <g key={at} transform={`translate(0,${at})`}>
              <line class="grid" x2={innerWidth} />
              <text x={-8} dy="0.32em" text-anchor="end">
                {label}
              </text>
            </g>
          ))}
          {xTicks.map(({ at, label }) => (
            <g key={at} transform={`translate(${at},${innerHeight})`}>
              <line class="grid" y2={4} />
              <text y={17} text-anchor="middle">
                {label}
              </text>
            </g>
          ))}
          <text x={innerWidth / 2} y={innerHeight + 36} text-anchor="middle">
            {xTitle}
          </text>
          <text
            transform={`translate(${12 - MARGIN.left},${innerHeight / 2}) rotate(-90)`}
            text-anchor="middle"
          >
            {yTitle}
          </text>
          {marks}
        </g>
      </svg>
    </div>
  );
}
