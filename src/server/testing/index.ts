import type { Broker } from '../../core/broker/broker.ts';
import { explain } from '../../core/vhost/explain.ts';
import { draftMessage } from '../../message/admission.ts';
import { propertiesFrom } from '../../message/plain.ts';
import { checkOptionNames } from '../../runtime/option-names.ts';
import { messageOf } from '../embedded/messaging.ts';
import { withReplyCodes } from '../embedded/reply-codes.ts';
import type { InVhost } from '../embedded/types.ts';
import { launch } from '../launch.ts';
import { checkOptions, type RunningBroker, TEST_RULES } from '../options.ts';
import { runningBrokerOf } from '../running-broker.ts';
import type { TestControls } from '../test-controls/test-controls.ts';
import { Arrivals } from './arrivals.ts';
import { timeoutReport } from './timeout-report.ts';
import type { PeekedMessage, TestBroker, TestBrokerOptions } from './types.ts';

export type { TraceEvent } from '../../core/trace/event.ts';
export type { Message } from '../embedded/types.ts';
export type { TestBroker, TestBrokerOptions };

const DEFAULT_WAIT_MS = 2000;
const DEFAULT_PEEK_COUNT = 1000;

/** Starts a real broker for a test: in memory, on a free port, and silent. */
export async function startTestBroker(options: TestBrokerOptions = {}): Promise<TestBroker> {
  checkOptions(options, TEST_RULES);
  let broker: Broker | undefined;
  const arrivals = new Arrivals((name) => broker?.vhosts.find(name));
  const launched = await launch({
    ...options,
    port: options.port ?? 0,
    testControls: options.clock ?? 'real',
    // The test runner's own memory is no reason to block a publisher.
    gauges: [],
    onArrival: (vhost, queue, message) => arrivals.add(vhost, queue, message),
  });
  broker = launched.broker;
  const testControls = launched.testControls as TestControls;
  const vhostOf = (options: InVhost = {}, ...otherOptions: string[]) => {
    checkOptionNames(options, ['vhost', ...otherOptions]);
    return launched.broker.vhost(options.vhost ?? '/');
  };
  const close = (): Promise<void> => {
    arrivals.clear('The broker was closed');
    return launched.close();
  };

  const methods: Omit<TestBroker, keyof RunningBroker | 'clock' | 'faults'> = {
    async restart() {
      await testControls.restart();
      await arrivals.keepRecovered();
    },
    async reset() {
      await testControls.reset();
      arrivals.clear('The broker was reset');
    },
    async peek(name, { count = DEFAULT_PEEK_COUNT, ...where } = {}) {
      await testControls.settle();
      const queue = vhostOf(where, 'count').anyQueue(name);
      const peeked: PeekedMessage[] = [];
      for await (const { message, state, redelivered } of queue.browse(0)) {
        if (peeked.length >= count) break;
        peeked.push(Object.assign(messageOf(message), { state, redelivered }));
      }
      return peeked;
    },
    async waitForMessage(queue, options = {}) {
      checkOptionNames(options, ['vhost', 'match', 'timeoutMs']);
      const { match = () => true, timeoutMs = DEFAULT_WAIT_MS, vhost = '/' } = options;
      // The error is made now, so that its stack shows the test's own line.
      const timeout = new Error();
      const message = await arrivals.next({ vhost, queue, match }, timeoutMs);
      if (message) return message;
      timeout.message = timeoutReport(vhostOf({ vhost }), queue, timeoutMs, arrivals.unclaimedIn(vhost, queue).length);
      timeout.stack = timeout.stack?.replace(/^.*/, () => `Error: ${timeout.message}`) ?? '';
      throw timeout;
    },
    explain(exchange, routingKey, { headers, ...where } = {}) {
      const vhost = vhostOf(where, 'headers');
      const { queues, misses } = explain(
        vhost,
        vhost.exchange(exchange),
        draftMessage(exchange, routingKey, propertiesFrom({ headers })),
      );
      return {
        queues,
        misses: misses.map(({ binding: { source, destination }, why }) => ({ source, destination, why })),
      };
    },
    trace: (where) => vhostOf(where).tap.trace?.events ?? [],
  };
  return {
    ...runningBrokerOf({ ...launched, close }),
    ...withReplyCodes(methods),
    clock: { now: () => testControls.nowMs(), advance: (ms) => testControls.advance(ms) },
    faults: withReplyCodes(testControls.faults),
  };
}
