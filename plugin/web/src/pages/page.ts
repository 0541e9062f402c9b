import { type ComponentType, createContext } from "preact";
import { useContext } from "preact/hooks";
import { type Explanation, explanationOf } from "../data/explain";
import type { Run } from "../data/source";

/** What decides which pages a run has, and where their links may lead. */
export interface RunFacts {
  run: Run;
  /** The tools that have data. */
  tools: string[];
  hosts: string[];
  bases: string[];
  /** Of all hosts, if the run can be explained. */
  whole?: Explanation;
  /** Whether its steps can be replayed. */
  replays: boolean;
}

export interface PageProps extends RunFacts {
  /** Empty for all hosts, and for the only one. */
  host: string;
}

export interface Page {
  id: string;
  title: string;
  hasData: (facts: RunFacts) => boolean;
  /** A report has the page for a host if it holds an answer of one of these tools. */
  asks: string[];
  /** Whether it shows one host, or always all. The default is a choice. */
  hosts?: "one" | "all";
  /** Which one, unless the user chooses. By default the first. */
  usualHost?: (whole: Explanation) => string | null;
  View: ComponentType<PageProps>;
}

export const PageContext = createContext<PageProps | undefined>(undefined);

export function usePage(): PageProps {
  const props = useContext(PageContext);
  if (!props) throw new Error("This is no part of a page.");
  return props;
}

/** As tools and addresses name it: not at all if it is the only one. */
export const hostParam = ({ hosts }: RunFacts, host: string) => (hosts.length > 1 ? host : "");

/** Of the page's host. Null if the run cannot be explained, or the report lacks it. */
export async function hostExplanation({
  run,
  host,
  whole,
}: PageProps): Promise<Explanation | null> {
  return whole && run.holds("explain", { host })
    ? (await explanationOf(run, { host })).value
    : null;
}

export function hasTimeline(facts: RunFacts, host: string): boolean {
  return facts.tools.includes("trace_viewer@") && facts.run.holds("page:timeline", { host });
}
