import { reportTrace } from "./report_trace";
import { type Answer, type Params, queryOf, type Run, type Source } from "./source";
import { readWindow } from "./trace";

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

export class ReportSource implements Source {
  constructor(private readonly report: Report) {}

  async runs() {
    return { value: [this.report.run], notes: [] };
  }

  run(): Run {
    const { run, base, hosts, tools } = this.report;
    return {
      name: run,
      tools: async () => ({ value: tools, notes: [] }),
      hosts: async () => hosts,
      bases: async () => (base === undefined ? [] : [base]),
      text: async (tool, params = {}) => open(this.entry(tool, params)),
      trace: (host) => reportTrace(this.traceWindows(host || (hosts[0] ?? ""))),
    };
  }

  private entry(tool: string, params: Params): Entry {
    const query = queryOf(params);
    const found = this.report.entries.find(
      (entry) => entry.tool === tool && queryOf(entry.params) === query,
    );
    if (!found) throw new Error("The report does not hold this view. `xplainer serve` shows it.");
    return found;
  }

  private traceWindows(host: string) {
    const entries = this.report.entries.filter(
      ({ tool, params }) => tool === "trace_viewer@" && params.host === host,
    );
    return Promise.all(
      entries.map(async (entry) => {
        const { value, notes } = await open(entry);
        const { start_time_ms = -Infinity, end_time_ms = Infinity } = entry.params;
        const [start, end] = [Number(start_time_ms) * 1000, Number(end_time_ms) * 1000];
        return { window: readWindow(JSON.parse(value)), start, end, notes };
      }),
    );
  }
}
