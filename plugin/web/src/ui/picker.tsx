// A choice among many long names, with a search.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { largest, number, shortened } from "./format";
import { useEscape } from "./hooks";
import type { ChoiceProps } from "./parts";

const LONGEST_LABEL = 48;
const MOST_LISTED = 200;

function commonStart(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length += 1;
  return length;
}

/** Shortened around the place where it parts from the most similar of the others. */
function distinctive(name: string, all: string[]): string {
  if (name.length <= LONGEST_LABEL) return name;
  const parting = largest(all.map((other) => (other === name ? 0 : commonStart(name, other))));
  const start = Math.min(parting - LONGEST_LABEL / 4, name.length - LONGEST_LABEL);
  if (start <= 0) return shortened(name, LONGEST_LABEL);
  return `…${shortened(name.slice(start), LONGEST_LABEL)}`;
}

function Choices(props: ChoiceProps & { onClose: () => void }) {
  const { label, value, options, labelOf = (option) => option, onChoose, onClose } = props;
  const [search, setSearch] = useState("");
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => field.current?.focus(), []);
  useEscape(onClose);
  const words = search.toLowerCase().split(" ");
  const found = options.filter((option) =>
    words.every((word) => labelOf(option).toLowerCase().includes(word)),
  );
  const choose = (option: string | undefined) => {
    if (option === undefined) return;
    onClose();
    onChoose(option);
  };
  return (
    <>
      <button type="button" class="backdrop" aria-label="Close" tabIndex={-1} onClick={onClose} />
      <div class="choices">
        <input
          ref={field}
          type="search"
          placeholder="Search"
          aria-label={`Search for a ${label.toLowerCase()}`}
          onInput={(event) => setSearch(event.currentTarget.value)}
          onKeyDown={(event) => event.key === "Enter" && choose(found[0])}
        />
        <div role="listbox" aria-label={label}>
          {found.slice(0, MOST_LISTED).map((option) => (
            <button
              key={option}
              type="button"
              role="option"
              aria-selected={option === value}
              onClick={() => choose(option)}
            >
              {labelOf(option)}
            </button>
          ))}
        </div>
        {found.length > MOST_LISTED && (
          <span class="hint">{number(found.length - MOST_LISTED)} more; search to see them</span>
        )}
      </div>
    </>
  );
}

export function Picker(props: ChoiceProps) {
  const { label, value, options, labelOf = (option) => option } = props;
  const [isOpen, setOpen] = useState(false);
  const shown = labelOf(value);
  const text = useMemo(() => distinctive(shown, options.map(labelOf)), [shown, options]);
  return (
    <div class="field picker">
      <span>{label}</span>
      <button
        type="button"
        aria-label={label}
        aria-haspopup="listbox"
        aria-expanded={isOpen}
        title={shown}
        onClick={() => setOpen(!isOpen)}
      >
        {text}
      </button>
      {isOpen && <Choices {...props} onClose={() => setOpen(false)} />}
    </div>
  );
}
