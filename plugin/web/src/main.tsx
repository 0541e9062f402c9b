import { render } from "preact";
import "./style.css";

async function names(route: string): Promise<string[]> {
  const reply = await fetch(route);
  return reply.ok ? reply.json() : [];
}

async function runEntry(run: string) {
  const tools = await names(`run_tools?${new URLSearchParams({ run })}`);
  const link = (tag: string) => <a href={`data?${new URLSearchParams({ run, tag })}`}>{tag} </a>;
  return (
    <li>
      {run}: {tools.map(link)}
    </li>
  );
}

names("runs").then(async (runs) => {
  render(<ul>{await Promise.all(runs.map(runEntry))}</ul>, document.body);
});
