import { serverTrace } from "./server_trace";
import { type Answer, type Params, parsed, queryOf, type Run, type Source } from "./source";
import type { Row } from "./table";

interface Reply extends Answer<string> {
  /** Of the run's files. */
  version: string | null;
}

async function ask(route: string, params: Params): Promise<Reply> {
  const reply = await fetch(`${route}?${queryOf(params)}`).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  const value = await reply.text();
  if (!reply.ok) throw new Error(value || reply.statusText);
  const notes = decodeURIComponent(reply.headers.get("Xplainer-Notes") ?? "");
  const version = reply.headers.get("Xplainer-Run-Version");
  return { value, notes: notes ? notes.split("\n") : [], version };
}

class ServerRun implements Run {
  readonly isLive = true;
  private readonly remembered = new Map<string, Promise<Reply>>();
  private version: string | null = null;

  constructor(
    readonly name: string,
    private readonly stated: Params,
    private readonly onChange: () => void,
  ) {}

  async tools() {
    return parsed<string[]>(await ask("run_tools", { run: this.name, all: "true" }));
  }

  async hosts() {
    const hosts = parsed<{ hostname: string }[]>(await ask("hosts", { run: this.name }));
    return hosts.value.map(({ hostname }) => hostname);
  }

  async bases() {
    return parsed<string[]>(await ask("runs", {})).value.filter((other) => other !== this.name);
  }

  async history() {
    return parsed<Row[]>(await ask("run_table", {}));
  }

  holds() {
    return true;
  }

  text(tool: string, params: Params = {}) {
    const key = `${tool}?${queryOf(params)}`;
    const answer = this.remembered.get(key) ?? this.data(tool, { ...this.stated, ...params });
    this.remembered.set(key, answer);
    return answer;
  }

  trace(host: string) {
    return serverTrace((tool, params) => this.data(tool, { host, ...params }));
  }

  private async data(tag: string, params: Params): Promise<Reply> {
    const reply = await ask("data", { ...params, run: this.name, tag });
    this.version ??= reply.version;
    if (reply.version !== this.version) this.onChange();
    return reply;
  }
}

export const serverSource: Source = {
  isLive: true,
  runs: async (isRefresh) => parsed(await ask("runs", { fresh: isRefresh ? "true" : "" })),
  run: (name, stated, onChange) => new ServerRun(name, stated, onChange),
};
