// Takes out of a program what one version of RabbitMQ answers by accident. `allowances.ts` has the reasons.
import type { VersionName } from '../../src/core/version/versions.ts';
import type { Step } from './program.ts';

export function fitToVersion(steps: Step[], version: VersionName): Step[] {
  return version === '3.13' ? steps.map(withoutDroppedDeadLetters) : steps;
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
