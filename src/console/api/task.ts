import { useEffect, useState } from 'preact/hooks';
import { errorOf } from './errors.ts';
import type { Polled } from './polling.ts';

export interface Task<Data> extends Polled<Data> {
  /** Until it is true, `data` is the task's latest report of its progress. */
  readonly isDone?: boolean;
}

export type Work<Data> = (signal: AbortSignal, report: (progress: Data) => void) => Promise<Data>;

/** Runs once for each key, for work that costs too much to poll. A new key aborts it, and so does leaving. */
export function useTask<Data>(key: string | undefined, work: Work<Data>): Task<Data> {
  const [task, setTask] = useState<Task<Data> & { key?: string }>({});
  useEffect(() => {
    if (key === undefined) return;
    const controller = new AbortController();
    const update = (state: Task<Data>) => controller.signal.aborted || setTask({ ...state, key, atMs: Date.now() });
    update({});
    work(controller.signal, (data) => update({ data })).then(
      (data) => update({ data, isDone: true }),
      (thrown) => update({ error: errorOf(thrown), isDone: true }),
    );
    return () => controller.abort();
  }, [key]);
  return task.key === key ? task : {};
}
