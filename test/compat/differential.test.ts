import { describe, expect, onTestFinished, test } from 'vitest';
import { generate } from '../../compat/differential/generator/generate.ts';
import { call, publish, type Step } from '../../compat/differential/program.ts';
import { describeDivergence } from '../../compat/differential/report.ts';
import { runProgram } from '../../compat/differential/run.ts';
import { shrinkDifference } from '../../compat/differential/shrink.ts';
import { Tally } from '../../compat/differential/tally.ts';
import { Target } from '../../compat/differential/target.ts';
import { judge, type Runner } from '../../compat/differential/verdict.ts';
import { startBroker } from '../../src/server/index.ts';

const SEEDS = Array.from({ length: 10 }, (_, index) => index + 1);

async function leveret(): Promise<Runner> {
  const broker = await startBroker({ port: 0 });
  const target = new Target(broker.url);
  onTestFinished(async () => {
    await target.close();
    await broker.close();
  });
  return (steps, options) => runProgram(target, steps, options);
}

/** A broker that gives these answers in turn, one for each run, over and over. */
function answering(...answers: string[]): Runner {
  let runs = 0;
  return async () => ({
    observations: [{ step: 0, sent: 'a question', seen: [String(answers[runs++ % answers.length])] }],
    tally: new Tally(),
  });
}

describe('the generator', () => {
  test('gives the same program for the same seed, and another for the next', () => {
    for (const seed of SEEDS) {
      expect(generate(seed, 50)).toEqual(generate(seed, 50));
      expect(generate(seed, 50)).not.toEqual(generate(seed + 1, 50));
    }
  });

  test('gives programs that do real work, and whose runs agree although their names differ', async () => {
    const run = await leveret();
    const total = new Tally();
    for (const seed of SEEDS) {
      const { kind, reference } = await judge({ reference: run, subject: run }, generate(seed, 55));
      expect(kind).toBe('same');
      expect(reference.tally.get('steps: succeeded') + reference.tally.get('steps: refused')).toBeGreaterThanOrEqual(
        50,
      );
      total.merge(reference.tally);
    }
    expect(total.get('broken runs')).toBe(0);
    expect(total.get('steps: succeeded')).toBeGreaterThan(3 * total.get('steps: refused'));
    for (const what of [
      'redeliveries',
      'deliveries from streams',
      'returns',
      'dead letters: rejected',
      'reply code: 406',
    ]) {
      expect(total.get(what), what).toBeGreaterThan(0);
    }
  });
});

describe('the verdict', () => {
  test.each([
    ['same', ['x'], 'x'],
    ['different', ['x'], 'y'],
    ['raced', ['x', 'x', 'x', 'y'], 'y'],
    ['undecided', ['x', 'y'], 'z'],
  ])('is %s when the reference answers %j and the subject %j', async (kind, references, subject) => {
    const verdict = await judge({ reference: answering(...references), subject: answering(subject) }, []);
    expect(verdict.kind).toBe(kind);
  });

  test('does not excuse a subject that is wrong only once', async () => {
    const verdict = await judge({ reference: answering('x'), subject: answering('y', 'x', 'x') }, []);
    expect(verdict.kind).toBe('different');
  });
});

test('a broker that drops what it should requeue is caught, and the program is shrunk to its cause', async () => {
  const reference = await leveret();
  const withoutRequeue = (step: Step): Step =>
    step.method.name === 'basic.reject' ? ({ ...step, method: { ...step.method, requeue: false } } as Step) : step;
  const pair = { reference, subject: (steps: Step[]) => reference(steps.map(withoutRequeue)) };
  const noise = generate(1, 30).filter((step) => step.method.name !== 'basic.reject');
  const steps = [
    call('d1', 'queue.declare', { queue: '@jobs', durable: true }),
    ...noise.slice(0, 15),
    publish('d1', { routingKey: '@jobs', mandatory: true }, 'job', { priority: 3 }),
    ...noise.slice(15),
    call('d1', 'basic.get', { queue: '@jobs' }),
    call('d1', 'basic.reject', { deliveryTag: 1, requeue: true }),
    call('d1', 'queue.purge', { queue: '@jobs' }),
  ];

  const verdict = await judge(pair, steps);
  expect(verdict.kind).toBe('different');

  const shrunk = await shrinkDifference(pair, { steps, verdict });
  expect(describeDivergence('Difference', shrunk.verdict).split('\n')).toEqual([
    'Difference',
    '  d1 queue.declare queue="@jobs"',
    '  d1 basic.publish routingKey="@jobs" body="job"',
    '      @jobs has ready=1 consumers=0',
    '  d1 basic.get queue="@jobs"',
    '      d1 basic.get-ok deliveryTag=1 routingKey="@jobs" body="job"',
    '  d1 basic.reject deliveryTag=1 requeue',
    '    reference:',
    '    ! @jobs has ready=1 consumers=0',
    '    subject:',
    '    ! @jobs has ready=0 consumers=0',
    '',
  ]);
});
