import { type Answer, type Params, queryOf, type Run, type Source, type Trace } from "./source";
import { table } from "./table";
import {
  MOST_MATCHES,
  pidOf,
  type RawTrace,
  readLinks,
  readWindow,
  type Span,
  slicesInOrder,
} from "./trace";

const MOST_REMEMBERED = 40;

async function ask(route: string, params: Params): Promise<Answer<string>> {
  const reply = await fetch(`${route}?${queryOf(params)}`).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  const value = await reply.text();
  if (!reply.ok) throw new Error(value || reply.statusText);
  const notes = decodeURIComponent(reply.headers.get("Xplainer-Notes") ?? "");
  return { value, notes: notes ? notes.split("\n") : [] };
}

function parsed<T>({ value, notes }: Answer<string>): Answer<T> {
  return { value: JSON.parse(value), notes };
}

function spanParams([start, end]: Span): Params {
  // An end of exactly 0 would ask for everything.
  return { start_time_ms: String(start / 1000), end_time_ms: String(end / 1000 || 1e-9) };
}

function serverTrace(run: Run, host: string): Trace {
  const view = async (params: Params) =>
    parsed<RawTrace>(await ask("data", { run: run.name, tag: "trace_viewer@", host, ...params }));
  return {
    async window(span, resolution) {
      const { value, notes } = await view({
        ...(span && spanParams(span)),
        resolution: String(Math.round(resolution)),
        thin_from: "0",
      });
      // The page itself zooms in on what is too small.
      return {
        value: readWindow(value),
        notes: notes.filter((note) => !note.includes("resolution=0")),
      };
    },
    async search(text) {
      const { value } = await view({ search_text: text, search_limit: String(MOST_MATCHES) });
      return { events: slicesInOrder(readWindow(value).tracks), total: value.totalMatches ?? 0 };
    },
    async details(id) {
      const { value } = await view({
        event_name: id.name,
        start_time_ms: String(id.start / 1000),
        unique_id: String(id.serial),
        pid: pidOf(id.track),
      });
      const [event] = slicesInOrder(readWindow(value).tracks);
      if (!event) throw new Error("The capture has no such event.");
      return { event, links: readLinks(value) };
    },
    summary: (span) => table(run, "range_summary", { host, ...spanParams(span) }),
  };
}

export class ServerSource implements Source {
  private readonly remembered = new Map<string, Promise<Answer<string>>>();

  async runs() {
    return parsed<string[]>(await this.askOnce("runs", {}));
  }

  run(name: string): Run {
    const run: Run = {
      name,
      tools: async () =>
        parsed<string[]>(await this.askOnce("run_tools", { run: name, all: "true" })),
      hosts: async () => {
        const hosts = parsed<{ hostname: string }[]>(await this.askOnce("hosts", { run: name }));
        return hosts.value.map(({ hostname }) => hostname);
      },
      bases: async () => (await this.runs()).value.filter((other) => other !== name),
      text: (tag, params) => this.askOnce("data", { ...params, run: name, tag }),
      trace: (host) => serverTrace(run, host),
    };
    return run;
  }

  refresh() {
    this.remembered.clear();
  }

  private askOnce(route: string, params: Params): Promise<Answer<string>> {
    const key = `${route}?${queryOf(params)}`;
    const answer = this.remembered.get(key) ?? ask(route, params);
    this.remembered.delete(key);
    this.remembered.set(key, answer);
    answer.catch(() => this.remembered.delete(key));
    const [oldest = ""] = this.remembered.keys();
    if (this.remembered.size > MOST_REMEMBERED) this.remembered.delete(oldest);
    return answer;
  }
}
