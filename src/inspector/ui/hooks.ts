import { type RefObject, useCallback, useLayoutEffect, useState, useSyncExternalStore } from 'react';
import { toFailure } from '../../protocol/errors.ts';
import type { Source, SourceState } from '../hook/source.ts';

export function useSource(source: Source): SourceState {
  const read = () => source.state;
  return useSyncExternalStore(source.subscribe, read, read);
}

/** Runs what a button asked for, and keeps its failure for display. */
export type Run = (task: Promise<unknown>) => void;

export function useRun(): [run: Run, problem: string | undefined, dismiss: () => void] {
  const [problem, setProblem] = useState<string>();
  const run = useCallback<Run>((task) => {
    setProblem(undefined);
    task.catch((error) => setProblem(toFailure(error, '').message));
  }, []);
  return [run, problem, () => setProblem(undefined)];
}

export function useWidth(ref: RefObject<HTMLElement | null>): number {
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const measure = () => setWidth(element.clientWidth);
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, [ref]);
  return width;
}
