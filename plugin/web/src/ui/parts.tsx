// Small building blocks of the pages.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Params } from "../data/source";
import { go, hrefOf } from "./address";
import { shortened } from "./format";

const LONGEST_OPTION = 60;

/** A ref for an element, and that element's size. */
export function useSize<T extends HTMLElement>() {
  const ref = useRef<T>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const measure = () => setSize({ width: element.clientWidth, height: element.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, []);
  return { ref, ...size };
}

export function Link(props: { to: Params; isCurrent?: boolean; children: ComponentChildren }) {
  const follow = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(props.to);
  };
  return (
    <a href={hrefOf(props.to)} aria-current={props.isCurrent ? "page" : undefined} onClick={follow}>
      {props.children}
    </a>
  );
}

interface CardProps {
  title: string;
  hint?: string;
  controls?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, hint, controls, children }: CardProps) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <span class="hint">{hint}</span>
        {controls}
      </header>
      {children}
    </section>
  );
}

export function Figure(props: { label: string; value: string; detail?: string }) {
  return (
    <div class="figure">
      <span>{props.label}</span>
      <strong>{props.value}</strong>
      <small>{props.detail}</small>
    </div>
  );
}

interface ChoiceProps {
  label: string;
  value: string;
  options: string[];
  labelOf?: (option: string) => string;
  onChoose: (option: string) => void;
}

export function Select({ label, value, options, labelOf, onChoose }: ChoiceProps) {
  return (
    <label class="field">
      <span>{label}</span>
      <select value={value} title={value} onChange={(event) => onChoose(event.currentTarget.value)}>
        {(options.includes(value) ? options : [value, ...options]).map((option) => (
          <option key={option} value={option}>
            {shortened(labelOf?.(option) ?? option, LONGEST_OPTION)}
          </option>
        ))}
      </select>
    </label>
  );
}

export function Segments({ label, value, options, labelOf, onChoose }: ChoiceProps) {
  if (options.length < 2) return null;
  return (
    <fieldset class="segments" aria-label={label}>
      {options.map((option) => (
        <button
          key={option}
          type="button"
          aria-pressed={option === value}
          onClick={() => onChoose(option)}
        >
          {labelOf?.(option) ?? option}
        </button>
      ))}
    </fieldset>
  );
}

export function Legend({ items }: { items: { label: string; colour: string }[] }) {
  return (
    <ul class="legend">
      {items.map(({ label, colour }) => (
        <li key={label}>
          <i style={{ background: colour }} />
          {label}
        </li>
      ))}
    </ul>
  );
}

export function Facts({ facts }: { facts: [name: string, value: ComponentChildren][] }) {
  return (
    <dl class="facts">
      {facts.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** The choice in the address if it is on offer, or else the first. */
export function chosen(wanted: string | undefined, options: string[]): string {
  return wanted !== undefined && options.includes(wanted) ? wanted : (options[0] ?? "");
}
