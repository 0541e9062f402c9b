import type { ComponentType } from "preact";
import type { Run } from "../data/source";

export interface PageProps {
  run: Run;
  /** The tools that have data. */
  tools: string[];
  /** Empty for all hosts. */
  host: string;
}

export interface Page {
  id: string;
  title: string;
  /** The tools that it shows. It is offered if one of them has data. */
  shows: string[];
  /** Whether it shows one host unless told otherwise, or always all. The default is a choice. */
  hosts?: "one" | "all";
  View: ComponentType<PageProps>;
}
