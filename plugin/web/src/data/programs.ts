// A host's compiled programs, and their graphs.

import { json, type Run } from "./source";

export interface Program {
  name: string;
  /** Absent for a graph that XLA did not compile. */
  id?: string;
  us: number;
  planned_bytes: number;
}

export interface GraphNode {
  name: string;
  op: string;
  shape: string;
  scope: string;
  source: string;
  /** Over the capture, if it has any recorded time. */
  us?: number;
  /** It only packs its inputs into a tuple. */
  gathers?: boolean;
  attributes: [name: string, value: string][];
  /** Positions among the nodes. */
  inputs: number[];
}

/** Those that the tool can be asked about, costliest first. */
export async function programsFor(run: Run, tool: string, host: string): Promise<Program[]> {
  if (!run.holds("page:programs", { host })) return [];
  const { value } = await json<Program[]>(run, "page:programs", { host });
  return value.filter(({ name }) => run.holds(tool, { host, module_name: name }));
}

const MOST_NODES = 120;
/** A neighbourhood does not spread through a node with more users. */
const MOST_USERS_FOLLOWED = 16;

export class ProgramGraph {
  private readonly users: Set<number>[];

  constructor(readonly nodes: GraphNode[]) {
    this.users = nodes.map(() => new Set());
    for (const [user, { inputs }] of nodes.entries()) {
      for (const input of inputs) this.users[input]?.add(user);
    }
  }

  neighbours(node: number): number[] {
    return [...new Set([...(this.nodes[node]?.inputs ?? []), ...(this.users[node] ?? [])])];
  }

  /** What lies within `reach` edges, nearest first if there are too many. */
  around(centre: number, reach: number): Set<number> {
    const distances = new Map([[centre, 0]]);
    for (const [node, distance] of distances) {
      if (distance >= reach || distances.size >= MOST_NODES) break;
      const { inputs = [], gathers } = this.nodes[node] ?? {};
      const users = [...(this.users[node] ?? [])];
      const next = [
        ...(node === centre || !gathers ? inputs : []),
        ...(node === centre || users.length <= MOST_USERS_FOLLOWED ? users : []),
      ];
      for (const each of next) {
        if (!distances.has(each) && distances.size < MOST_NODES) distances.set(each, distance + 1);
      }
    }
    return new Set(distances.keys());
  }
}
