import { type Explanation, type Step, stepsOf } from "../data/explain";
import type { Span } from "../data/trace";

export interface Landmark {
  label: string;
  span: Span;
}

export const spanOfStep = ({ start_ms, ms }: Step): Span => [
  start_ms * 1000,
  (start_ms + ms) * 1000,
];

/** `xplainer report` keeps the same two steps in full. */
export function landmarksOf(explanation: Explanation, host: string): Landmark[] {
  const byTime = stepsOf(explanation, host).toSorted((a, b) => a.ms - b.ms);
  const chosen = {
    "Typical step": byTime[(byTime.length - 1) >> 1],
    "Slowest step": byTime.length > 1 ? byTime.at(-1) : undefined,
  };
  return Object.entries(chosen).flatMap(([label, step]) =>
    step ? [{ label, span: spanOfStep(step) }] : [],
  );
}
