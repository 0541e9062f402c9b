// Links from page to page. Each is offered only if it leads somewhere.

import type { ComponentChildren } from "preact";
import { landmarksOf } from "../timeline/landmarks";
import { eventAddress, momentAddress } from "../timeline/view";
import { counted, shortened } from "../ui/format";
import { useLoad } from "../ui/loading";
import { Link } from "../ui/parts";
import { hasTimeline, hostParam, type PageProps, usePage } from "./page";

const MOST_SEARCHED_HOSTS = 8;
const LONGEST_LABEL = 60;

export function MomentLink(props: {
  host: string;
  startMs: number;
  endMs: number;
  /** What to show if the timeline is not at hand. */
  otherwise?: ComponentChildren;
  children: ComponentChildren;
}) {
  const page = usePage();
  const host = hostParam(page, props.host);
  if (!hasTimeline(page, host)) return props.otherwise ?? null;
  return <Link to={momentAddress(props.startMs, props.endMs, { host })}>{props.children}</Link>;
}

/** One in a typical step if there is any, on the first host that has some. */
async function findEvent(page: PageProps, key: string) {
  const { run, whole } = page;
  const candidates = page.host ? [page.host] : [whole?.host ?? [], page.hosts].flat();
  const hosts = [...new Set(candidates.map((name) => hostParam(page, name)))];
  for (const host of hosts.filter((it) => hasTimeline(page, it)).slice(0, MOST_SEARCHED_HOSTS)) {
    const [typical] = whole ? landmarksOf(whole, host) : [];
    const found = await run.trace(host).neighbour({ key }, typical?.span[0] ?? 0, 1);
    if (found) return { ...found, host };
  }
  return null;
}

/** To the events that a table's row counts. */
export function EventsLink({ rowKey, label }: { rowKey: string; label: string }) {
  const page = usePage();
  const { value: found, error } = useLoad(() => findEvent(page, rowKey), [page.run, rowKey]);
  if (error !== undefined) return <span role="alert">{error}</span>;
  if (found === undefined) return <span class="loading">Looking for its events…</span>;
  if (found === null) return <span>The timeline does not hold its events. </span>;
  const { event, total, host } = found;
  const view = { host, key: rowKey, of: shortened(label, LONGEST_LABEL) };
  return (
    <Link to={eventAddress(event, view)}>
      Find in the timeline ({counted(total, "event")}
      {host && ` on ${shortened(host, LONGEST_LABEL)}`})
    </Link>
  );
}
