// Which pages there are, and which of them a run has.

import { explanationOf } from "../data/explain";
import { json, type Run } from "../data/source";
import { titled } from "../ui/format";
import { CommunicationPage } from "./communication";
import { ComparePage } from "./compare";
import { GraphPage } from "./graph";
import { HostsPage } from "./hosts";
import { InputPage } from "./input";
import { MemoryPage } from "./memory";
import { OpsPage, opTablesOf } from "./ops";
import { OverviewPage } from "./overview";
import type { Page, RunFacts } from "./page";
import { RooflinePage } from "./roofline";
import { RunsPage } from "./runs";
import { StoredOverviewPage } from "./stored_overview";
import { TimelinePage } from "./timeline";
import { ToolView } from "./tool";
import { WhatIfPage } from "./whatif";

const has =
  (...wanted: string[]) =>
  ({ tools }: RunFacts) =>
    wanted.some((tool) => tools.includes(tool));

const hasSteps = ({ whole }: RunFacts) => (whole?.steps.count ?? 0) > 0;

/** A run of stored results has XProf's tables, but no events to explain. */
const isStored = (facts: RunFacts) => !has("explain")(facts);

const PAGES: Page[] = [
  {
    id: "overview",
    title: "Overview",
    hasData: has("explain"),
    asks: ["explain"],
    View: OverviewPage,
  },
  {
    id: "overview",
    title: "Overview",
    hasData: (facts) => isStored(facts) && has("overview_page")(facts),
    asks: ["overview_page"],
    View: StoredOverviewPage,
  },
  {
    id: "timeline",
    title: "Timeline",
    hasData: has("trace_viewer@"),
    asks: ["page:timeline"],
    hosts: "one",
    usualHost: ({ host }) => host,
    View: TimelinePage,
  },
  {
    id: "ops",
    title: "Ops",
    hasData: (facts) => opTablesOf(facts, facts.whole).length > 0,
    asks: ["page:step_work", "page:framework_ops", "page:kernel_launches", "page:compiled_ops"],
    View: OpsPage,
  },
  {
    id: "roofline",
    title: "Roofline",
    hasData: has("roofline_model"),
    asks: ["page:compiled_ops"],
    View: RooflinePage,
  },
  {
    id: "memory",
    title: "Memory",
    hasData: (facts) => !!facts.whole?.memory.peak_bytes || has("memory_profile")(facts),
    asks: ["explain", "memory_profile"],
    hosts: "one",
    usualHost: ({ memory }) => memory.host,
    View: MemoryPage,
  },
  {
    id: "input",
    title: "Input",
    hasData: (facts) =>
      hasSteps(facts) ||
      has("minddata_pipeline", "tf_data_bottleneck_analysis")(facts) ||
      (isStored(facts) && has("input_pipeline_analyzer")(facts)),
    asks: ["page:input_ops", "minddata_pipeline"],
    View: InputPage,
  },
  {
    id: "communication",
    title: "Communication",
    hasData: ({ whole }) => !!whole?.communication,
    asks: ["explain"],
    View: CommunicationPage,
  },
  {
    id: "hosts",
    title: "Hosts",
    hasData: (facts) => hasSteps(facts) && (facts.whole?.hosts.length ?? 0) > 1,
    asks: ["explain"],
    hosts: "all",
    View: HostsPage,
  },
  {
    id: "graph",
    title: "Graph",
    hasData: has("graph_viewer"),
    asks: ["page:graph"],
    hosts: "one",
    View: GraphPage,
  },
  {
    id: "whatif",
    title: "What if",
    hasData: ({ replays }) => replays,
    asks: ["whatif"],
    hosts: "all",
    View: WhatIfPage,
  },
  {
    id: "compare",
    title: "Compare",
    hasData: (facts) => facts.bases.length > 0 && !isStored(facts),
    asks: ["diff"],
    hosts: "all",
    View: ComparePage,
  },
  {
    id: "runs",
    title: "Runs",
    hasData: ({ bases }) => bases.length > 0,
    asks: ["run_table"],
    hosts: "all",
    View: RunsPage,
  },
  ...["megascale_stats", "perf_counters"].map(
    (tool): Page => ({
      id: tool,
      title: titled(tool),
      hasData: has(tool),
      asks: [tool],
      View: (props) => <ToolView {...props} tool={tool} />,
    }),
  ),
];

export const ALL_HOSTS = "ALL_HOSTS";

/** The choices of host for a page, the default first. The empty one is all hosts. */
export function hostChoices(page: Page, { run, hosts, whole }: RunFacts): string[] {
  let choices = ["", ...hosts];
  if (hosts.length < 2 || page.hosts === "all") {
    choices = [""];
  } else if (page.hosts === "one") {
    const usual = whole && page.usualHost?.(whole);
    choices = hosts.toSorted((a, b) => Number(b === usual) - Number(a === usual));
    if (page.id === "timeline") choices.push("");
  }
  return choices.filter((host) => page.asks.some((tool) => run.holds(tool, { host })));
}

/** A failure to explain the run is for its overview to show; the other pages may still work. */
async function analysisOf(run: Run): Promise<Pick<RunFacts, "whole" | "replays">> {
  const replay = { events: "false" };
  try {
    const whole = (await explanationOf(run)).value;
    if (whole.steps.count === 0) return { whole, replays: false };
    const path = await json<{ obstacle: string }>(run, "page:critical_path", replay);
    return { whole, replays: path.value.obstacle === "" };
  } catch {
    return { replays: false };
  }
}

export async function describe(run: Run) {
  const [{ value: tools, notes }, hosts, bases] = await Promise.all([
    run.tools(),
    run.hosts(),
    run.bases(),
  ]);
  const analysis = tools.includes("explain") ? await analysisOf(run) : { replays: false };
  const facts: RunFacts = { run, tools, hosts, bases, ...analysis };
  const isOffered = (page: Page) => page.hasData(facts) && hostChoices(page, facts).length > 0;
  return { facts, notes, pages: PAGES.filter(isOffered) };
}
