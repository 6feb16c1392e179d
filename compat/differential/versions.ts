// Takes out of a program what one version of RabbitMQ answers by accident. `allowances.ts` has the reasons.
import type { VersionName } from '../../src/core/version/versions.ts';
import { type Call, call, type Step } from './program.ts';

export function fitToVersion(steps: Step[], version: VersionName): Step[] {
  return version === '3.13' ? withRoomForBatches(steps.map(withoutDroppedDeadLetters)) : steps;
}

function withoutDroppedDeadLetters(step: Step): Step {
  if (step.kind !== 'call' || step.method.name !== 'queue.declare') return step;
  const given = step.method.arguments;
  const isQuorum = given.get('x-queue-type')?.value === 'quorum';
  if (!isQuorum || !given.has('x-dead-letter-exchange') || given.get('x-overflow')?.value === 'reject-publish')
    return step;
  const kept = new Map([...given].filter(([name]) => !name.startsWith('x-max-length')));
  return { ...step, method: { ...step.method, arguments: kept } };
}

/** Where messages may reach a stream together, its consumers get a prefetch that is never used up. */
function withRoomForBatches(steps: Step[]): Step[] {
  const methods = steps.flatMap((step) => (step.kind === 'call' ? step.method : []));
  const declarations = methods.flatMap((method) => (method.name === 'queue.declare' ? method : []));
  const mayBatch =
    methods.some(({ name }) => name === 'tx.select') ||
    declarations.some((queue) => queue.arguments.has('x-dead-letter-exchange'));
  if (!mayBatch) return steps;
  const streams = declarations.filter((queue) => queue.arguments.get('x-queue-type')?.value === 'stream');
  const readsStream = ({ method }: Call): boolean =>
    method.name === 'basic.consume' && streams.some(({ queue }) => queue === method.queue);
  return steps.flatMap((step) =>
    step.kind === 'call' && readsStream(step) ? [call(step.on, 'basic.qos', { prefetchCount: 1000 }), step] : step,
  );
}
