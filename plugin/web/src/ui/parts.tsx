// Small building blocks of the pages.

import type { ComponentChildren } from "preact";
import type { Params } from "../data/source";
import { go, hrefOf } from "./address";
import { shortened } from "./format";

const LONGEST_OPTION = 60;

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

export interface ChoiceProps {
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

/** A positive number, or none. It takes effect on Enter, or when the field is left. */
export function NumberField(props: {
  label: string;
  value: number | undefined;
  placeholder?: string;
  allowsZero?: boolean;
  onChange: (value: number | undefined) => void;
}) {
  const change = (field: HTMLInputElement) => {
    const isZero = field.valueAsNumber === 0 && !props.allowsZero;
    field.setCustomValidity(isZero ? "It must be above 0." : "");
    if (field.reportValidity()) props.onChange(field.value ? field.valueAsNumber : undefined);
  };
  return (
    <label class="field">
      <span>{props.label}</span>
      <input
        key={props.value}
        type="number"
        min={0}
        step="any"
        placeholder={props.placeholder}
        defaultValue={props.value?.toString()}
        onChange={(event) => change(event.currentTarget)}
      />
    </label>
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
