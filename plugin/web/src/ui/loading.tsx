// The faces of data: on its way, failed, empty or there.

import type { ComponentChildren } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { Answer } from "../data/source";

export interface Outcome<T> {
  value?: T;
  error?: string;
}

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : `${error}`);

/** Loads again whenever `inputs` change, and never yields the result of earlier inputs. */
export function useLoad<T>(load: () => Promise<T>, inputs: unknown[]): Outcome<T> {
  const promise = useMemo(load, inputs);
  const [settled, setSettled] = useState<{ promise: Promise<T>; outcome: Outcome<T> }>();
  useEffect(() => {
    let isWanted = true;
    const settle = (outcome: Outcome<T>) => isWanted && setSettled({ promise, outcome });
    promise.then(
      (value) => settle({ value }),
      (error) => settle({ error: messageOf(error) }),
    );
    return () => {
      isWanted = false;
    };
  }, [promise]);
  return settled?.promise === promise ? settled.outcome : {};
}

export function Failure({ message }: { message: string }) {
  return (
    <div class="face failure" role="alert">
      <strong>This could not be shown</strong>
      <p>{message}</p>
    </div>
  );
}

export function Empty({ title, reasons = [] }: { title: string; reasons?: string[] }) {
  return (
    <div class="face">
      <strong>{title}</strong>
      {reasons.map((reason) => (
        <p key={reason}>{reason}</p>
      ))}
    </div>
  );
}

export function Notes({ notes }: { notes: string[] }) {
  if (notes.length === 0) return null;
  return (
    <ul class="notes" aria-label="Notes">
      {[...new Set(notes)].map((note) => (
        <li key={note}>{note}</li>
      ))}
    </ul>
  );
}

export function Loaded<T>(props: { from: Outcome<T>; children: (value: T) => ComponentChildren }) {
  const { value, error } = props.from;
  if (error !== undefined) return <Failure message={error} />;
  if (value !== undefined) return <>{props.children(value)}</>;
  return (
    <div class="face loading" role="status">
      Loading…
    </div>
  );
}

interface AnsweredProps<T> {
  from: Outcome<Answer<T> | undefined>;
  /** What to say instead, if there is nothing to show. */
  unless?: (value: T) => string | false;
  children: (value: T) => ComponentChildren;
}

/** A tool's answer, followed by its notes. */
export function Answered<T>({ from, unless, children }: AnsweredProps<T>) {
  const show = ({ value, notes }: Answer<T>) => {
    const lack = unless?.(value);
    if (lack) return <Empty title={lack} reasons={notes} />;
    return (
      <>
        {children(value)}
        <Notes notes={notes} />
      </>
    );
  };
  return <Loaded from={from}>{(answer) => answer && show(answer)}</Loaded>;
}
