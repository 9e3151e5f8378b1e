import type { Process } from './process.ts';

/** The bundle reads its globals from `realm.scope`: the process whose task, or its microtasks, is running. */
export const realm = { scope: undefined as Process };

export interface Task {
  at: number;
  order: number;
  process: Process;
  /** Absent once the task is cancelled. */
  run: (() => void) | undefined;
}

const resolved = Promise.resolve();
const isBefore = (a: Task, b: Task) => a.at < b.at || (a.at === b.at && a.order < b.order);

/** Runs the tasks of all processes on one virtual clock. A step is one task with all its microtasks. */
export class Scheduler {
  now = 0;
  steps = 0;
  /** Runs between any two steps. Returning true ends the run. */
  betweenSteps: () => boolean;
  /** What the running process has asked for with `process.nextTick`. It is part of the same step. */
  readonly ticks: (() => void)[] = [];
  readonly #heap: Task[] = [];
  #order = 0;

  add(process: Process, at: number, run: () => void): Task {
    const task = { at, order: this.#order++, process, run };
    this.insert(task);
    return task;
  }

  insert(task: Task): void {
    const heap = this.#heap;
    let index = heap.length;
    for (; index > 0 && isBefore(task, heap[(index - 1) >> 1]); index = (index - 1) >> 1) {
      heap[index] = heap[(index - 1) >> 1];
    }
    heap[index] = task;
  }

  run(): Promise<void> {
    return new Promise((resolve) => {
      // A tick asked for by a microtask runs once no microtask is left, without a turn of the event loop.
      const afterMicrotasks = () => process.nextTick(step);
      const step = () => {
        if (this.ticks.length > 0) {
          for (const tick of this.ticks.splice(0)) tick();
          return void resolved.then(afterMicrotasks);
        }
        const task = this.betweenSteps() ? undefined : this.#takeRunnable();
        if (!task) return resolve();
        this.now = Math.max(this.now, task.at);
        this.steps += 1;
        realm.scope = task.process;
        task.process.guard(task.run);
        resolved.then(afterMicrotasks);
      };
      resolved.then(afterMicrotasks);
    });
  }

  #takeRunnable(): Task | undefined {
    while (this.#heap.length > 0) {
      const task = this.#pop();
      if (!task.run || task.process.dead) continue;
      if (!task.process.paused) return task;
      task.process.backlog.push(task);
    }
  }

  #pop(): Task {
    const heap = this.#heap;
    const first = heap[0];
    const last = heap.pop();
    if (first === last) return first;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1], heap[child])) child += 1;
      if (!isBefore(heap[child], last)) break;
      heap[index] = heap[child];
      index = child;
    }
    heap[index] = last;
    return first;
  }
}
