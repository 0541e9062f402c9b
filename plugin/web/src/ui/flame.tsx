// A flame graph of scopes, with the root at the top. A click zooms in.

import { amend, useAddress } from "./address";
import { largest, shortened } from "./format";
import { useSize } from "./hooks";

const LEVEL_PX = 22;
const NARROWEST_PX = 2;
const CHARACTER_PX = 6.6;
const MOST_LEVELS = 64;

export interface Scope {
  name: string;
  path: string;
  /** Sums over the scope and all below it. The first is the width. */
  totals: number[];
  children: Map<string, Scope>;
}

/** Each item is a "/"-separated path with its own amounts. */
export function scopeTree(items: [path: string, amounts: number[]][], name = "All"): Scope {
  const root: Scope = { name, path: "", totals: [], children: new Map() };
  const add = (scope: Scope, amounts: number[]) => {
    scope.totals = amounts.map((amount, i) => amount + (scope.totals[i] ?? 0));
  };
  for (const [path, amounts] of items) {
    let scope = root;
    add(root, amounts);
    for (const name of path.split("/", MOST_LEVELS).filter(Boolean)) {
      const child = scope.children.get(name) ?? {
        name,
        path: scope === root ? name : `${scope.path}/${name}`,
        totals: [],
        children: new Map(),
      };
      scope.children.set(name, child);
      add(child, amounts);
      scope = child;
    }
  }
  return root;
}

interface Box {
  scope: Scope;
  level: number;
  left: number;
  width: number;
}

const weightOf = (scope: Scope) => scope.totals[0] ?? 0;

/** The focus and its ancestors at full width, then what lies below the focus. */
function boxesOf(root: Scope, focusPath: string, width: number): Box[] {
  let focus: Box = { scope: root, level: 0, left: 0, width };
  const ancestors: Box[] = [];
  for (const name of focusPath.split("/")) {
    const scope = focus.scope.children.get(name);
    if (!scope) break;
    ancestors.push(focus);
    focus = { ...focus, scope, level: focus.level + 1 };
  }
  const boxes = [focus];
  for (const parent of boxes) {
    let left = parent.left;
    const children = [...parent.scope.children.values()].sort((a, b) => weightOf(b) - weightOf(a));
    for (const scope of children) {
      const childWidth = (width * weightOf(scope)) / weightOf(focus.scope);
      if (!(childWidth >= NARROWEST_PX)) break;
      boxes.push({ scope, level: parent.level + 1, left, width: childWidth });
      left += childWidth;
    }
  }
  return [...ancestors, ...boxes];
}

interface Props {
  root: Scope;
  colourOf: (scope: Scope) => string;
  describe: (scope: Scope) => string;
}

export function Flame({ root, colourOf, describe }: Props) {
  const { scope: focus = "" } = useAddress();
  const { ref, width } = useSize<HTMLDivElement>();
  const boxes = boxesOf(root, focus, width);
  const height = (largest(boxes.map((box) => box.level)) + 1) * LEVEL_PX;
  const labelOf = ({ scope, width }: Box) => {
    const room = Math.floor((width - 8) / CHARACTER_PX);
    const full = `${scope.name} · ${describe(scope)}`;
    if (room < 3) return "";
    return full.length <= room ? full : shortened(scope.name, room);
  };
  return (
    <div ref={ref} class="flame" style={{ height: `${height}px` }}>
      {boxes.map((box) => (
        <button
          key={box.scope.path}
          type="button"
          title={`${box.scope.path || box.scope.name}\n${describe(box.scope)}`}
          style={{
            top: `${box.level * LEVEL_PX}px`,
            left: `${box.left}px`,
            width: `${box.width - 1}px`,
            background: colourOf(box.scope),
          }}
          onClick={() => amend({ scope: box.scope.path })}
        >
          {labelOf(box)}
        </button>
      ))}
    </div>
  );
}
