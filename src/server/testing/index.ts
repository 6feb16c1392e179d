import { withReplyCodes } from '../embedded/reply-codes.ts';
import { type Launched, launch } from '../launch.ts';
import { checkOptions, type RunningBroker, TEST_RULES } from '../options.ts';
import { runningBrokerOf } from '../running-broker.ts';
import { scopeOf } from '../test-controls/scope.ts';
import type { TestControls } from '../test-controls/test-controls.ts';
import { inspectingOf } from './inspecting.ts';
import type { TestMessages } from './message-types.ts';
import type { TestBroker, TestBrokerOptions, TestClock } from './types.ts';
import { watchingOf } from './watching.ts';

export type { LossReason } from '../../core/losses/loss-reason.ts';
export type { SkipReason } from '../../core/toolbox/report.ts';
export type { TraceEvent, TraceKind } from '../../core/trace/event.ts';
export type { Faults, VhostScope } from '../../management/dev-faults.ts';
export type { Logger } from '../../runtime/logger.ts';
export type { Warning } from '../../runtime/warning.ts';
export type * from '../embedded/types.ts';
export type { BrokerOptions, RunningBroker } from '../options.ts';
export type * from './message-types.ts';
export type * from './types.ts';

/** Starts a real broker for a test: in memory, on a free port, and silent. */
export async function startTestBroker(options: TestBrokerOptions = {}): Promise<TestBroker> {
  checkOptions(options, TEST_RULES);
  const { clock: clockKind = 'real', config, ...brokerOptions } = options;
  const configured = config === undefined ? undefined : await (await import('./config.ts')).readConfig(config, options);
  const launched = await launch({
    ...brokerOptions,
    ...configured?.options,
    port: options.port ?? 0,
    testControls: clockKind,
    // The test runner's own memory is no reason to block a publisher.
    gauges: [],
  });
  const controls = launched.testControls as TestControls;
  const methods: Omit<TestBroker, keyof RunningBroker | 'clock' | 'faults' | 'messages'> = {
    ...watchingOf(controls),
    ...inspectingOf(launched.broker, controls),
    reset: async (where) => controls.reset(scopeOf(where)),
    restart: async (where) => controls.restart(scopeOf(where)),
    stop: async (where) => controls.stop(scopeOf(where)),
    start: async (where) => controls.start(scopeOf(where)),
    clearMessages: async (where) => controls.clearMessages(scopeOf(where)),
    warnings(where) {
      const vhost = scopeOf(where);
      return [...((vhost === undefined && configured?.warnings) || []), ...controls.warnings(vhost)];
    },
  };
  const clock: TestClock = {
    now: (where) => controls.nowMs(scopeOf(where)),
    advance: async (ms, how) => controls.advance(ms, scopeOf(how, 'graceMs'), how?.graceMs),
  };
  // Without a logger, a test would run on other definitions than its author meant, and nothing would say so.
  for (const { topic, message, vhost } of options.logger ? [] : methods.warnings()) {
    if (vhost === undefined || topic === 'idleLink') process.emitWarning(message, 'LeveretWarning');
  }
  return {
    ...runningBrokerOf(launched),
    ...withReplyCodes(methods),
    clock: withReplyCodes(clock),
    faults: withReplyCodes(controls.faults),
    messages: withReplyCodes(messagesOnDemand(launched, controls)),
  };
}

function messagesOnDemand({ broker }: Launched, controls: TestControls): TestMessages {
  const load = async (): Promise<TestMessages> => (await import('./messages.ts')).messagesOf(broker, controls);
  return {
    list: async (...given) => (await load()).list(...given),
    count: async (...given) => (await load()).count(...given),
    move: async (...given) => (await load()).move(...given),
    copy: async (...given) => (await load()).copy(...given),
    delete: async (...given) => (await load()).delete(...given),
    replay: async (...given) => (await load()).replay(...given),
    export: async (...given) => (await load()).export(...given),
    import: async (...given) => (await load()).import(...given),
  };
}
