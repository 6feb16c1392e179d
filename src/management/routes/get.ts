import * as v from 'valibot';
import { requeues } from '../../core/queue/verdict.ts';
import { exactJsonOf } from '../../message/exact-json.ts';
import type { InProcessClient } from '../../protocols/in-process/client.ts';
import { nextTurn } from '../../runtime/real-time.ts';
import type { ApiRequest } from '../api-request.ts';
import { messageView } from '../views/messages.ts';
import { count } from './fields.ts';
import { checkMayRead, queueOf } from './subjects.ts';

const GETS_PER_TURN = 256;
/** The most that one get returns, however many messages it asks for. */
const MAX_ANSWER = { messages: 50_000, bytes: 64 * 1024 * 1024 };

const VERDICTS = {
  ack_requeue_true: 'release',
  reject_requeue_true: 'requeue',
  ack_requeue_false: 'ack',
  reject_requeue_false: 'reject',
} as const;

const getting = v.object({
  count,
  ackmode: v.picklist(Object.keys(VERDICTS) as (keyof typeof VERDICTS)[]),
  encoding: v.picklist(['auto', 'base64']),
  truncate: v.nullish(count),
});

/** The messages stay unacknowledged until the whole answer is sent, so any failure before that puts them all back. */
export async function getMessages(request: ApiRequest): Promise<Response> {
  const queue = queueOf(request, 'queue_not_found');
  const options = request.body(getting);
  const verdict = VERDICTS[options.ackmode];
  const client = request.openClient();
  if (verdict === 'ack') client.countAsNoAck();
  try {
    const json = await takeAsJson(client, queue.name, options);
    checkMayRead(request, queue);
    request.answersBeforeStoring = true;
    const finish = (wasSent: boolean): void => {
      if (wasSent) client.settle(0, true, verdict);
      client.end();
    };
    if (requeues(verdict)) finish(true);
    else request.afterAnswer(finish);
    return request.jsonResponse(json);
  } catch (error) {
    client.end();
    throw error;
  }
}

async function takeAsJson(client: InProcessClient, queue: string, options: v.InferOutput<typeof getting>) {
  const wanted = Math.min(options.count, MAX_ANSWER.messages);
  const views: Buffer[] = [];
  for (let bytes = 0; views.length < wanted && bytes < MAX_ANSWER.bytes; ) {
    const got = await client.get(queue, false);
    if (!got) break;
    const { message, redelivered, messageCount } = got;
    const view = { redelivered, message_count: messageCount, ...messageView(message, options) };
    views.push(Buffer.from((views.length > 0 ? ',' : '') + exactJsonOf(view)));
    bytes += message.bytes.length;
    if (views.length % GETS_PER_TURN === 0) await nextTurn();
  }
  return Buffer.concat([Buffer.from('['), ...views, Buffer.from(']')]);
}
