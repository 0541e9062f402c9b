import { scaleBand, scaleLinear } from "d3-scale";
import type { Part, Step } from "../data/explain";
import { Chart, type Plot, ticksOf } from "./chart";
import { partColour } from "./colours";
import { largest, millis, number, shortened, titled } from "./format";
import { Legend } from "./parts";

const WIDEST_BAR_PX = 70;
const LABEL_PX = 110;
const MOST_SPACED_BARS = 200;
const MOST_BARS = 300;

function slowestOfEachRun(steps: Step[], length: number): Step[] {
  const slowest: Step[] = [];
  for (let first = 0; first < steps.length; first += length) {
    slowest.push(steps.slice(first, first + length).reduce((a, b) => (b.ms > a.ms ? b : a)));
  }
  return slowest;
}

interface Props {
  parts: Part[];
  steps: Step[];
  /** The name of the step that stands out. */
  chosen?: string;
  onChoose: (step: Step) => void;
}

/** Each step's time, stacked by part. */
export function StepChart(props: Props) {
  const { parts, chosen, onChoose } = props;
  const stepsPerBar = Math.max(1, Math.ceil(props.steps.length / MOST_BARS));
  const steps = slowestOfEachRun(props.steps, stepsPerBar);
  const xTitle = stepsPerBar > 1 ? `Step (the slowest of every ${stepsPerBar})` : "Step";
  const used = parts.filter(({ name }) => steps.some((step) => step.parts[name]));
  const plot = (width: number, height: number): Plot => {
    const x = scaleBand([...steps.keys()], [0, width]).padding(
      steps.length > MOST_SPACED_BARS ? 0 : 0.2,
    );
    const y = scaleLinear([0, largest(steps.map(({ ms }) => ms)) || 1], [height, 0]).nice(5);
    const barWidth = Math.min(WIDEST_BAR_PX, x.bandwidth());
    const middle = (i: number) => (x(i) ?? 0) + x.bandwidth() / 2;
    const bar = (step: Step, i: number) => {
      const lines = [`${step.name}: ${millis(step.ms)}`];
      const pieces = [];
      let top = 0;
      for (const { name, label } of used) {
        const ms = step.parts[name];
        if (!ms) continue;
        top += ms;
        lines.push(`${titled(label)}: ${millis(ms)}`);
        pieces.push(
          <rect
            x={middle(i) - barWidth / 2}
            y={y(top)}
            width={barWidth}
            height={height - y(ms)}
            fill={partColour(name)}
          />,
        );
      }
      const isFaded = chosen !== undefined && step.name !== chosen;
      return (
        // biome-ignore lint/a11y/noStaticElementInteractions: the card has a picker of steps too.
        <g key={i} class={isFaded ? "bar faded" : "bar"} onClick={() => onChoose(step)}>
          <title>{lines.join("\n")}</title>
          {pieces}
        </g>
      );
    };
    const every = Math.ceil(LABEL_PX / x.step());
    const xTicks = steps.flatMap(({ name }, i) =>
      i % every === 0 ? [{ at: middle(i), label: shortened(name, 16) }] : [],
    );
    return { xTicks, yTicks: ticksOf(y, y.ticks(5), number), marks: steps.map(bar) };
  };
  return (
    <>
      <Chart xTitle={xTitle} yTitle="Time (ms)" height={210} plot={plot} />
      <Legend
        items={used.map(({ name, label }) => ({ label: titled(label), colour: partColour(name) }))}
      />
    </>
  );
}
