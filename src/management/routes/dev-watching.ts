// The waits and the captures of `--dev`.
import * as v from 'valibot';
import { shortText } from '../../core/definitions/shapes.ts';
import { exactJsonOf } from '../../message/exact-json.ts';
import type { Message } from '../../message/message.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { type DevCapture, type DevControls, type MessageWait, WaitFailed } from '../dev-controls.ts';
import { found, HttpError, unavailable } from '../errors.ts';
import { matches, messagePattern } from '../message-pattern.ts';
import { messageView } from '../views/messages.ts';
import { devRoute } from './dev-route.ts';
import { type Input, strictRoute } from './strict.ts';

const timed = { timeout_ms: v.optional(v.number()) };
const matching = { ...timed, match: v.optional(messagePattern) };
const queue = shortText;

const viewOf = (message: Message): object => messageView(message, { encoding: 'auto' });

export function watchingRoutes(controls: DevControls): Route[] {
  const { waits } = controls;
  const captureOf = (request: ApiRequest): DevCapture =>
    found(controls.findCapture(request.param('id')), 'there is no such capture. A reset ends those of its vhosts');
  return [
    devRoute('POST', 'wait/message', { queue, ...matching }, (input, request) =>
      answer(request, input, (wait) => waits.forMessage(input.queue, wait).then(viewOf)),
    ),
    devRoute('POST', 'wait/settlement', { queue, ...matching }, (input, request) =>
      answer(request, input, async (wait) => {
        const { outcome, message } = await waits.forSettlement(input.queue, wait);
        return { outcome, message: viewOf(message) };
      }),
    ),
    devRoute('POST', 'wait/consumer', { queue, ...timed }, (input, request) =>
      answer(request, input, (wait) => waits.forConsumer(input.queue, wait)),
    ),
    devRoute('POST', 'wait/idle', timed, (input, request) => answer(request, input, (wait) => waits.forIdle(wait))),
    devRoute('POST', 'captures', { exchange: shortText, pattern: v.optional(shortText) }, (input) => ({
      id: controls.capture(input.exchange, input.pattern, input.vhost).id,
    })),
    strictRoute(['GET', '/dev/captures/:id', 'administrator'], {}, (request) =>
      request.jsonResponse(exactJsonOf(captureOf(request).messages().map(viewOf))),
    ),
    strictRoute(['POST', '/dev/captures/:id/wait', 'administrator'], matching, (request, input) =>
      answer(request, input, (wait) => captureOf(request).waitForMessage(wait).then(viewOf)),
    ),
    strictRoute(['DELETE', '/dev/captures/:id', 'administrator'], {}, (request) => captureOf(request).stop()),
  ];
}

async function answer(
  request: ApiRequest,
  { vhost, match, timeout_ms: timeoutMs }: Input<typeof matching> & Pick<MessageWait, 'vhost'>,
  run: (wait: MessageWait) => Promise<unknown>,
): Promise<Response | undefined> {
  const hangUp = new AbortController();
  request.afterAnswer(() => hangUp.abort());
  const wait = {
    vhost,
    timeoutMs,
    signal: hangUp.signal,
    match: match && ((message: Message) => matches(match, message)),
  };
  const result = await run(wait).catch((error) => {
    if (!(error instanceof WaitFailed)) throw error;
    // Some HTTP clients repeat a request that gets 408, which would double the wait.
    throw error.isTimeout ? new HttpError(504, 'timeout', error.message) : unavailable(error.message);
  });
  request.authorize();
  return result === undefined ? undefined : request.jsonResponse(exactJsonOf(result));
}
