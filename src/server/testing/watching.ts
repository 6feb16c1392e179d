// The kit's waits and captures: the test controls', with checked options and public messages.
import { type MessageWait, WaitFailed } from '../../management/dev-controls.ts';
import { checkOptionNames } from '../../runtime/option-names.ts';
import { messageOf } from '../embedded/messaging.ts';
import { scopeOf } from '../test-controls/scope.ts';
import type { TestControls } from '../test-controls/test-controls.ts';
import type { MatchOptions, TestBroker, WaitOptions } from './types.ts';

type Watching = Pick<
  TestBroker,
  'waitForMessage' | 'waitForSettlement' | 'waitForConsumer' | 'waitForIdle' | 'capture'
>;

export function watchingOf(controls: TestControls): Watching {
  const { waits } = controls;
  const inQueue = (options: WaitOptions = {}): MessageWait => ({
    vhost: scopeOf(options, 'match', 'timeoutMs'),
    ...messageWaitOf(options),
  });
  const timed = (options: WaitOptions = {}) => ({ vhost: scopeOf(options, 'timeoutMs'), timeoutMs: options.timeoutMs });
  return {
    waitForMessage: async (queue, options) =>
      messageOf(await fromHere(waits.forMessage(textOf(queue, 'queue'), inQueue(options)))),
    async waitForSettlement(queue, options) {
      const { outcome, message } = await fromHere(waits.forSettlement(textOf(queue, 'queue'), inQueue(options)));
      return { outcome, message: messageOf(message) };
    },
    waitForConsumer: async (queue, options) => fromHere(waits.forConsumer(textOf(queue, 'queue'), timed(options))),
    waitForIdle: async (options) => fromHere(waits.forIdle(timed(options))),
    capture(exchange, pattern = '#', options) {
      const capture = controls.capture(textOf(exchange, 'exchange'), textOf(pattern, 'pattern'), scopeOf(options));
      return {
        messages: () => capture.messages().map(messageOf),
        async waitForMessage(options = {}) {
          checkOptionNames(options, ['match', 'timeoutMs']);
          return messageOf(await fromHere(capture.waitForMessage(messageWaitOf(options))));
        },
        stop: () => capture.stop(),
      };
    },
  };
}

function textOf(given: unknown, name: string): string {
  if (typeof given === 'string') return given;
  throw new TypeError(`The ${name} must be a string.`);
}

function messageWaitOf({ match, timeoutMs }: MatchOptions): MessageWait {
  if (match !== undefined && typeof match !== 'function') throw new TypeError("The option 'match' must be a function.");
  return { timeoutMs, match: match && ((message) => match(messageOf(message))) };
}

/** Gives a failed wait the stack of its call, which shows the test's own line. */
async function fromHere<Result>(wait: Promise<Result>): Promise<Result> {
  const failure = new Error();
  try {
    return await wait;
  } catch (error) {
    if (!(error instanceof WaitFailed)) throw error;
    failure.message = error.message;
    failure.stack = failure.stack?.replace(/^.*/, () => `Error: ${error.message}`) ?? '';
    throw failure;
  }
}
