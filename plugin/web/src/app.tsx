// The frame around the pages: which run, host and page.

import type { ComponentChildren } from "preact";
import { useEffect, useErrorBoundary, useMemo, useState } from "preact/hooks";
import type { Run, Source } from "./data/source";
import { pagesFor } from "./pages";
import type { Page } from "./pages/page";
import { amend, go, pageAddress, useAddress } from "./ui/address";
import { Empty, Failure, Loaded, messageOf, useLoad } from "./ui/loading";
import { Link, Select } from "./ui/parts";
import { switchTheme, useTheme } from "./ui/theme";

const ALL_HOSTS = "ALL_HOSTS";

async function describe(run: Run) {
  const [tools, hosts, bases] = await Promise.all([run.tools(), run.hosts(), run.bases()]);
  const pages = pagesFor(tools.value, hosts.length, bases.length);
  return { tools: tools.value, notes: tools.notes, hosts, pages };
}

function Boundary({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary((thrown) => console.error(thrown));
  return error ? <Failure message={messageOf(error)} /> : children;
}

/** The choices of host for a page, the default first. The empty one is all hosts. */
function hostChoices(page: Page | undefined, hosts: string[], isLive: boolean): string[] {
  if (!page || hosts.length < 2 || page.hosts === "all") return [""];
  if (page.hosts !== "one") return isLive ? ["", ...hosts] : [""];
  return page.id === "timeline" && isLive ? [...hosts, ""] : hosts;
}

function RunView(props: {
  run: Run;
  isLive: boolean;
  runChoice: ComponentChildren;
  buttons: ComponentChildren;
}) {
  const { run } = props;
  const address = useAddress();
  const description = useLoad(() => describe(run), [run]);
  const { pages = [], hosts = [] } = description.value ?? {};
  const page = pages.find(({ id }) => id === address.page) ?? pages[0];
  const choices = hostChoices(page, hosts, props.isLive);
  const host = choices.find((each) => (each || ALL_HOSTS) === address.host) ?? choices[0] ?? "";
  useEffect(() => {
    document.title = [page?.title, run.name, "xplainer"].filter(Boolean).join(" · ");
  }, [page, run]);
  return (
    <>
      <header class="top">
        <h1>xplainer</h1>
        {props.runChoice}
        <nav aria-label="Pages">
          {pages.map(({ id, title }) => (
            <Link key={id} to={pageAddress(id)} isCurrent={id === page?.id}>
              {title}
            </Link>
          ))}
        </nav>
        {choices.length > 1 && (
          <Select
            label="Host"
            value={host}
            options={choices}
            labelOf={(each) => each || "All hosts"}
            onChoose={(host) => amend({ host: host || ALL_HOSTS, event: "" })}
          />
        )}
        {props.buttons}
      </header>
      <main class={page?.id === "timeline" ? "filling" : ""}>
        <Loaded from={description}>
          {({ tools, notes }) =>
            page ? (
              <Boundary key={`${run.name} ${page.id}`}>
                <page.View run={run} tools={tools} host={host} />
              </Boundary>
            ) : (
              <Empty title="This run has nothing to show" reasons={notes} />
            )
          }
        </Loaded>
      </main>
    </>
  );
}

export function App({ source }: { source: Source }) {
  const address = useAddress();
  const theme = useTheme();
  const [refreshes, setRefreshes] = useState(0);
  const runs = useLoad(() => source.runs(), [source, refreshes]);
  const names = runs.value?.value ?? [];
  const name = address.run || names[0];
  const run = useMemo(() => (name ? source.run(name) : undefined), [source, name, refreshes]);
  const refresh = () => {
    source.refresh?.();
    setRefreshes((count) => count + 1);
  };
  useEffect(() => {
    if (name && !address.run) amend({ run: name });
  }, [name, address.run]);

  const buttons = (
    <>
      {source.refresh && (
        <button type="button" onClick={refresh}>
          Refresh
        </button>
      )}
      <button type="button" onClick={switchTheme}>
        {theme === "dark" ? "Light" : "Dark"}
      </button>
    </>
  );
  if (!run) {
    return (
      <>
        <header class="top">
          <h1>xplainer</h1>
          <nav />
          {buttons}
        </header>
        <main>
          <Loaded from={runs}>
            {({ notes }) => <Empty title="There is no run yet" reasons={notes} />}
          </Loaded>
        </main>
      </>
    );
  }
  const runChoice = (
    <Select
      label="Run"
      value={run.name}
      options={names}
      onChoose={(next) => go({ run: next, page: address.page ?? "" })}
    />
  );
  return (
    <RunView
      run={run}
      isLive={source.refresh !== undefined}
      runChoice={runChoice}
      buttons={buttons}
    />
  );
}
