import { useMemo } from "preact/hooks";
import { stepsOf } from "../data/explain";
import { json } from "../data/source";
import type { PathAnswer } from "../timeline/critical_path";
import { landmarksOf, spanOfStep } from "../timeline/landmarks";
import { Timeline } from "../timeline/timeline";
import { useLoad } from "../ui/loading";
import type { PageProps } from "./page";

const NO_PATH = {};

export function TimelinePage({ run, host, hosts, whole, replays }: PageProps) {
  const trace = useMemo(() => run.trace(host), [run, host]);
  const { landmarks, steps } = useMemo(() => {
    // Several hosts together are put on a clock that none of their steps go by.
    if (!whole || (hosts.length > 1 && !host)) return { landmarks: [], steps: [] };
    return { landmarks: landmarksOf(whole, host), steps: stepsOf(whole, host).map(spanOfStep) };
  }, [whole, host]);
  const path = useLoad(async () => {
    const isAtHand = replays && run.holds("page:critical_path", { events: "" });
    return isAtHand ? (await json<PathAnswer>(run, "page:critical_path")).value : NO_PATH;
  }, [run]);
  return (
    <Timeline
      trace={trace}
      landmarks={landmarks}
      steps={steps}
      path={path.error === undefined ? path.value : NO_PATH}
    />
  );
}
