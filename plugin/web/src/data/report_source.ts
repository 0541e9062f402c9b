import { reportTrace } from "./report_trace";
import { type Answer, type Params, parsed, queryOf, type Run, type Source } from "./source";
import type { Row } from "./table";
import { readWindow } from "./trace_reader";

/** One tool's output, gzipped and in base 64, or why the report lacks it. */
interface Entry {
  tool: string;
  params: Params;
  notes: string[];
  data?: string;
  error?: string;
}

/** What `xplainer report` writes into the page. */
export interface Report {
  run: string;
  base?: string;
  hosts: string[];
  tools: string[];
  entries: Entry[];
}

async function open({ data, error, notes }: Entry): Promise<Answer<string>> {
  if (data === undefined) throw new Error(error);
  const text = atob(data);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return { value: await new Response(inflated).text(), notes };
}

class ReportRun implements Run {
  readonly isLive = false;
  readonly name: string;
  private readonly traces = new Map<string, ReturnType<Run["trace"]>>();

  constructor(private readonly report: Report) {
    this.name = report.run;
  }

  async tools() {
    return { value: this.report.tools, notes: [] };
  }

  async hosts() {
    return this.report.hosts;
  }

  async bases() {
    return this.report.base === undefined ? [] : [this.report.base];
  }

  async history() {
    return parsed<Row[]>(await this.text("run_table"));
  }

  holds(tool: string, params: Params = {}) {
    return this.entries(tool, params).length > 0;
  }

  async text(tool: string, params: Params = {}) {
    const query = queryOf({ ...params, host: "" });
    const found = this.entries(tool, params).find(
      (entry) => queryOf({ ...entry.params, host: "" }) === query,
    );
    if (!found) throw new Error("The report does not hold this view.");
    return open(found);
  }

  trace(host: string) {
    const trace = this.traces.get(host) ?? reportTrace(this.traceWindows(host));
    this.traces.set(host, trace);
    return trace;
  }

  /** Those of that host, or of all hosts together, that have at least these parameters. */
  private entries(tool: string, { host = "", ...rest }: Params): Entry[] {
    const isOfHost = (entry: Entry) =>
      this.report.hosts.length === 1 || (entry.params.host ?? "") === host;
    const hasRest = (entry: Entry) =>
      Object.entries(rest).every(([name, value]) => (entry.params[name] ?? "") === value);
    return this.report.entries.filter(
      (entry) => entry.tool === tool && isOfHost(entry) && hasRest(entry),
    );
  }

  private traceWindows(host: string) {
    return Promise.all(
      this.entries("page:timeline", { host }).map(async (entry) => {
        const { value, notes } = await open(entry);
        const { start_time_ms = -Infinity, end_time_ms = Infinity } = entry.params;
        const [start, end] = [Number(start_time_ms) * 1000, Number(end_time_ms) * 1000];
        return { window: readWindow(JSON.parse(value)), start, end, notes };
      }),
    );
  }
}

export function reportSource(report: Report): Source {
  const run = new ReportRun(report);
  return { isLive: false, runs: async () => ({ value: [report.run], notes: [] }), run: () => run };
}
