import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { silentLogger } from '../../src/runtime/logger.ts';
import { Scheduler } from '../../src/runtime/scheduler.ts';
import { Semaphore } from '../../src/runtime/semaphore.ts';

const UNITS_PER_TURN = 1000;

/** A task that takes steps of 10 units. */
function worker(scheduler: Scheduler, steps: number) {
  const task = {
    done: 0,
    resume() {
      for (; task.done < steps && !scheduler.deferIfSpent(task); task.done++) scheduler.spend(10);
    },
  };
  return task;
}

test('tasks share each turn, and no turn takes much more than its allowance', async () => {
  const scheduler = new Scheduler(UNITS_PER_TURN, silentLogger);
  const [long, short] = [worker(scheduler, 10_000), worker(scheduler, 200)];
  for (const task of [long, short]) task.resume();

  while (short.done < 200) await nextTurn();
  expect(long.done).toBeLessThan(400);
  while (!scheduler.isIdle) await nextTurn();

  expect(long.done).toBe(10_000);
  expect(scheduler.peakUnits).toBeLessThan(1.5 * UNITS_PER_TURN);
});

test('new input gets a slice of a turn that others have used up', () => {
  const scheduler = new Scheduler(UNITS_PER_TURN, silentLogger);
  scheduler.spend(5 * UNITS_PER_TURN);
  expect(scheduler.isSpent).toBe(true);

  scheduler.beginInput();

  expect(scheduler.isSpent).toBe(false);
});

test('after a long step on new input, tasks skip one turn and never two', async () => {
  const scheduler = new Scheduler(UNITS_PER_TURN, silentLogger);
  const task = worker(scheduler, 10_000);
  const ran: boolean[] = [];
  scheduler.defer(task);

  while (ran.length < 4) {
    const before = task.done;
    scheduler.spend(5 * UNITS_PER_TURN);
    await nextTurn();
    ran.push(task.done > before);
  }

  expect(ran).toEqual([false, true, false, true]);
});

test('atomic work does not stop', () => {
  const scheduler = new Scheduler(UNITS_PER_TURN, silentLogger);
  const task = worker(scheduler, 500);

  scheduler.atomically(task.resume);

  expect(task.done).toBe(500);
});

test('a semaphore starts jobs in order, runs a heavy one alone, and outlasts a failure', async () => {
  const semaphore = new Semaphore(10);
  const events: string[] = [];
  const job = (name: string, weight: number) =>
    semaphore.run(weight, async () => {
      events.push(`+${name}`);
      await nextTurn();
      events.push(`-${name}`);
      if (name === 'heavy') throw new Error('failed');
    });

  await Promise.allSettled([job('a', 5), job('b', 5), job('heavy', 50), job('c', 1)]);

  expect(events).toEqual(['+a', '+b', '-a', '-b', '+heavy', '-heavy', '+c', '-c']);
});
