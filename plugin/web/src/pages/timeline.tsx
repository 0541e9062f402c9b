import { useMemo } from "preact/hooks";
import type { Explanation, Step } from "../data/explain";
import { json } from "../data/source";
import { type Landmark, Timeline } from "../timeline/timeline";
import { Loaded, useLoad } from "../ui/loading";
import type { PageProps } from "./page";

/** `xplainer report` keeps the same two steps in full. */
function landmarksOf(steps: Step[]): Landmark[] {
  const byTime = steps.toSorted((a, b) => a.ms - b.ms);
  const chosen = {
    "Typical step": byTime[(byTime.length - 1) >> 1],
    "Slowest step": byTime.at(-1),
  };
  return Object.entries(chosen).flatMap(([label, step]): Landmark[] =>
    step ? [{ label, span: [step.start_ms * 1000, (step.start_ms + step.ms) * 1000] }] : [],
  );
}

export function TimelinePage({ run, host }: PageProps) {
  const trace = useMemo(() => run.trace(host), [run, host]);
  const landmarks = useLoad(async () => {
    // Several hosts together are put on a clock that none of their steps go by.
    const { hosts, steps } = (await json<Explanation>(run, "explain")).value;
    const shown = hosts.length === 1 ? hosts[0] : hosts.find(({ name }) => name === host);
    return shown && steps.source !== "whole_capture" ? landmarksOf(shown.steps) : [];
  }, [run, host]);
  // Another host's damaged file must not hide this one's events.
  const outcome = landmarks.error === undefined ? landmarks : { value: [] };
  return <Loaded from={outcome}>{(found) => <Timeline trace={trace} landmarks={found} />}</Loaded>;
}
