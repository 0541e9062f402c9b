import { titled } from "../ui/format";
import { ComparePage } from "./compare";
import { GraphPage } from "./graph";
import { HostsPage } from "./hosts";
import { InputPage } from "./input";
import { MemoryPage } from "./memory";
import { OP_TABLES, OpsPage } from "./ops";
import { OverviewPage } from "./overview";
import type { Page } from "./page";
import { RooflinePage } from "./roofline";
import { TimelinePage } from "./timeline";
import { ToolView } from "./tool";

/** Stand-ins for tools, present if there are several hosts or runs. */
const [HOSTS, BASES] = ["several hosts", "another run"];

const PAGES: Page[] = [
  { id: "overview", title: "Overview", shows: ["explain"], View: OverviewPage },
  { id: "timeline", title: "Timeline", shows: ["trace_viewer@"], hosts: "one", View: TimelinePage },
  { id: "ops", title: "Ops", shows: Object.keys(OP_TABLES), View: OpsPage },
  { id: "roofline", title: "Roofline", shows: ["roofline_model"], View: RooflinePage },
  {
    id: "memory",
    title: "Memory",
    shows: ["memory_profile", "memory_viewer"],
    hosts: "one",
    View: MemoryPage,
  },
  {
    id: "input",
    title: "Input",
    shows: ["input_pipeline_analyzer", "minddata_pipeline", "tf_data_bottleneck_analysis"],
    View: InputPage,
  },
  { id: "hosts", title: "Hosts", shows: [HOSTS], hosts: "all", View: HostsPage },
  { id: "graph", title: "Graph", shows: ["graph_viewer"], hosts: "all", View: GraphPage },
  { id: "compare", title: "Compare", shows: [BASES], hosts: "all", View: ComparePage },
];

/** Other layouts of what the pages show. */
const REDUNDANT = [
  "op_profile",
  "pod_viewer",
  "smart_suggestion",
  "timeline_display",
  "timeline_summary",
  "trace_viewer",
];

function toolPage(tool: string): Page {
  return {
    id: tool,
    title: titled(tool),
    shows: [tool],
    View: (props) => <ToolView {...props} tool={tool} />,
  };
}

/** The pages that have data. */
export function pagesFor(tools: string[], hostCount: number, baseCount: number): Page[] {
  if (tools.length === 0) return [];
  const present = [...tools, hostCount > 1 && HOSTS, baseCount > 0 && BASES];
  // A run that holds only stored results has XProf's overview, but no explanation.
  const shown = [
    ...REDUNDANT,
    tools.includes("explain") && "overview_page",
    ...PAGES.flatMap((page) => page.shows),
  ];
  return [
    ...PAGES.filter((page) => page.shows.some((tool) => present.includes(tool))),
    ...tools.filter((tool) => !shown.includes(tool)).map(toolPage),
  ];
}
