// The frame around the pages: which run, host and page.

import type { ComponentChildren } from "preact";
import { useEffect, useErrorBoundary, useMemo, useRef, useState } from "preact/hooks";
import { queryOf, type Run, type Source } from "./data/source";
import { ALL_HOSTS, describe, hostChoices } from "./pages";
import { type Page, PageContext, type PageProps } from "./pages/page";
import {
  amend,
  go,
  isInTensorBoard,
  pageAddress,
  picked,
  STATED_KEYS,
  useAddress,
} from "./ui/address";
import { useKeptScroll } from "./ui/hooks";
import { Empty, Failure, Loaded, messageOf, useLoad } from "./ui/loading";
import { Link } from "./ui/parts";
import { Picker } from "./ui/picker";
import { switchTheme, useTheme } from "./ui/theme";

function Boundary({ children }: { children: ComponentChildren }) {
  const [error] = useErrorBoundary((thrown) => console.error(thrown));
  return error ? <Failure message={messageOf(error)} /> : children;
}

function Header(props: { onRefresh?: () => void; children?: ComponentChildren }) {
  const theme = useTheme();
  return (
    <header class="top">
      <h1>xplainer</h1>
      <div class="choice">{props.children}</div>
      {props.onRefresh && (
        <button type="button" onClick={props.onRefresh}>
          Refresh
        </button>
      )}
      {!isInTensorBoard && (
        <button type="button" onClick={switchTheme}>
          {theme === "dark" ? "Light" : "Dark"}
        </button>
      )}
    </header>
  );
}

function HostPicker({ page, host, choices }: { page: Page; host: string; choices: string[] }) {
  // All hosts are the default of most pages, and too many for a timeline unless asked for there.
  const all = page.hosts === "one" ? ALL_HOSTS : "";
  const choose = (next: string) =>
    amend({ host: next || all, event: "", rangeRows: "", top: "", step: "" });
  if (choices.join() === "") return null;
  return (
    <Picker
      label="Host"
      value={host}
      options={choices}
      labelOf={(each) => each || "All hosts"}
      onChoose={choose}
    />
  );
}

function PageView({ page, props, wanted }: { page: Page; props: PageProps; wanted?: string }) {
  const { hosts, host } = props;
  const isReplaced =
    page.hosts !== "all" && hosts.length > 1 && wanted && wanted !== ALL_HOSTS && wanted !== host;
  return (
    <PageContext.Provider value={props}>
      {isReplaced && (
        <p class="notice amiss">
          This page is not at hand for {wanted}, and shows {host || "all hosts"}.
        </p>
      )}
      <Boundary key={`${props.run.name} ${page.id} ${host}`}>
        <page.View {...props} />
      </Boundary>
    </PageContext.Provider>
  );
}

interface RunViewProps {
  run: Run;
  names: string[];
  hasChanged: boolean;
  onRefresh?: () => void;
}

function RunView({ run, names, hasChanged, onRefresh }: RunViewProps) {
  const address = useAddress();
  const main = useKeptScroll<HTMLElement>("scroll");
  const description = useLoad(() => describe(run), [run]);
  // The menu stays while the next page loads.
  const latest = useRef(description.value);
  if (description.value || latest.current?.facts.run.name !== run.name) {
    latest.current = description.value;
  }
  const { pages = [], facts } = latest.current ?? {};
  const page = pages.find(({ id }) => id === address.page) ?? pages[0];
  const choices = page && facts ? hostChoices(page, facts) : [];
  const host = choices.find((each) => (each || ALL_HOSTS) === address.host) ?? choices[0] ?? "";
  const props = useMemo(() => facts && { ...facts, host }, [facts, host]);
  useEffect(() => {
    document.title = [page?.title, run.name, "xplainer"].filter(Boolean).join(" · ");
  }, [page, run]);
  return (
    <>
      <Header onRefresh={onRefresh}>
        <Picker
          label="Run"
          value={run.name}
          options={names}
          onChoose={(next) => go({ ...picked(["page", "base"]), run: next })}
        />
        {page && <HostPicker page={page} host={host} choices={choices} />}
      </Header>
      <nav aria-label="Pages">
        {pages.map(({ id, title }) => (
          <Link key={id} to={pageAddress(id)} isCurrent={id === page?.id}>
            {title}
          </Link>
        ))}
      </nav>
      <main ref={main} class={page?.id === "timeline" ? "filling" : ""}>
        {hasChanged && (
          <p class="notice">
            The run's files have changed since this page was opened.{" "}
            <button type="button" onClick={onRefresh}>
              Show the new ones
            </button>
          </p>
        )}
        <Loaded from={description}>
          {({ notes }) =>
            page && props ? (
              <PageView page={page} props={props} wanted={address.host} />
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
  const [refreshes, setRefreshes] = useState(0);
  const [changed, setChanged] = useState<Run>();
  const runs = useLoad(() => source.runs(refreshes > 0), [source, refreshes]);
  const names = runs.value?.value ?? [];
  const name = address.run || names[0];
  const stated = picked(STATED_KEYS);
  // Each page asks anew, so that all of it is of one version of the files.
  const run = useMemo(() => {
    const made: Run | undefined = name
      ? source.run(name, stated, () => setChanged(made))
      : undefined;
    return made;
  }, [source, name, address.page, queryOf(stated), refreshes]);
  useEffect(() => {
    if (name && !address.run) amend({ run: name });
  }, [name, address.run]);

  const refresh = source.isLive ? () => setRefreshes((count) => count + 1) : undefined;
  if (run)
    return <RunView run={run} names={names} hasChanged={changed === run} onRefresh={refresh} />;
  return (
    <>
      <Header onRefresh={refresh} />
      <main>
        <Loaded from={runs}>
          {({ notes }) => <Empty title="There is no run yet" reasons={notes} />}
        </Loaded>
      </main>
    </>
  );
}
