// The kit's ways to look into a broker without changing it.
import type { Broker } from '../../core/broker/broker.ts';
import { explain } from '../../core/vhost/explain.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { isAnythingKnown, sentencesOf } from '../../core/why/sentences.ts';
import { TRUSTED_VIEWER } from '../../core/why/viewer.ts';
import { why } from '../../core/why/why.ts';
import { draftMessage } from '../../message/admission.ts';
import { propertiesFrom } from '../../message/plain.ts';
import { messageOf } from '../embedded/messaging.ts';
import type { InVhost } from '../embedded/types.ts';
import { checkCount } from '../test-controls/count.ts';
import { scopeOf } from '../test-controls/scope.ts';
import type { TestControls } from '../test-controls/test-controls.ts';
import type { PeekedMessage, TestBroker } from './types.ts';

const DEFAULT_PEEK_COUNT = 1000;

export function inspectingOf(
  broker: Broker,
  controls: TestControls,
): Pick<TestBroker, 'peek' | 'explain' | 'trace' | 'why'> {
  const vhostOf = (options: InVhost | undefined, ...otherOptions: string[]): VirtualHost =>
    broker.vhost(scopeOf(options, ...otherOptions) ?? broker.settings.defaultVhost);
  return {
    async peek(name, options) {
      const count = checkCount(options?.count ?? DEFAULT_PEEK_COUNT);
      await controls.settle(vhostOf(options, 'count').name);
      const queue = vhostOf(options, 'count').anyQueue(name);
      const peeked: PeekedMessage[] = [];
      for await (const { message, state, redelivered } of queue.browse(0)) {
        if (peeked.length >= count) break;
        peeked.push(Object.assign(messageOf(message), { state, redelivered }));
      }
      return peeked;
    },
    explain(exchange, routingKey, options) {
      const vhost = vhostOf(options, 'headers');
      const message = draftMessage(exchange, routingKey, propertiesFrom({ headers: options?.headers }));
      const { queues, misses } = explain(vhost, vhost.exchange(exchange), message);
      return {
        queues,
        misses: misses.map(({ binding: { source, destination }, why }) => ({ source, destination, why })),
      };
    },
    trace: (options) => vhostOf(options).tap.trace?.events ?? [],
    async why(id, options) {
      if (typeof id !== 'string') throw new TypeError('The id must be a string.');
      await controls.settle(vhostOf(options).name);
      const findings = await why(vhostOf(options), () => TRUSTED_VIEWER, { id });
      return {
        known: isAnythingKnown(findings),
        text: sentencesOf(findings).join('\n'),
        found: findings.search.found.map(({ where }) => ({
          state: where.state,
          name: where.state === 'delayed' ? where.exchange : where.queue,
        })),
        losses: findings.losses.map(({ group: { reason, place, name } }) => ({
          reason,
          queue: place === 'queue' ? name : undefined,
        })),
      };
    },
  };
}
