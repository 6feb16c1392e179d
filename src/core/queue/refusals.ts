// The consumers, gets and deletions that a classic or a quorum queue refuses.
import { accessRefused, notImplemented, preconditionFailed, resourceLocked } from '../../message/errors.ts';
import type { ConsumerRequest, DeleteConditions, Queue } from './queue.ts';

export function checkMayConsume(queue: Queue, { exclusive }: ConsumerRequest): void {
  if (!queue.type.hasExclusiveConsumers) return;
  const [first] = queue.subscribers;
  const clashes = exclusive ? first !== undefined || queue.settings.singleActiveConsumer : first?.exclusive;
  if (clashes) throw accessRefused(`${queue.subject} in exclusive use`);
}

export function checkMayGet({ settings, type, subject }: Queue): void {
  if (!settings.singleActiveConsumer || type.allowsGetBesideSingleActive) return;
  throw resourceLocked(
    `cannot obtain access to locked ${subject}. basic.get operations are not supported by ${type.name} queues with single active consumer`,
  );
}

export function checkMayDelete(queue: Queue, { ifUnused, ifEmpty }: DeleteConditions): void {
  const { subject, type } = queue;
  if ((ifUnused || ifEmpty) && !type.hasConditionalDelete) {
    const flag = ifUnused ? 'if-unused' : 'if-empty';
    throw notImplemented(
      `cannot delete ${subject}. queue.delete operations with ${flag} flag set are not supported by ${type.name} queues`,
    );
  }
  if (ifEmpty && queue.readyCount > 0) throw preconditionFailed(`${subject} not empty`);
  if (ifUnused && queue.consumerCount > 0) throw preconditionFailed(`${subject} in use`);
}
