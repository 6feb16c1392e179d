// A stream's partitions and groups, which RabbitMQ does not have.

import * as v from 'valibot';
import type { Group } from '../../core/stream/group.ts';
import { startNamed } from '../../core/stream/start.ts';
import { Stream } from '../../core/stream/stream.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { badRequest, found } from '../errors.ts';
import { sum } from '../views/statistics.ts';
import { count } from './fields.ts';
import { type Input, strictRoute } from './strict.ts';
import { checkMayRead, queueOf } from './subjects.ts';

const moving = {
  offset: v.optional(v.union([count, v.string()])),
  timestamp: v.optional(count),
  partition: v.optional(count),
};

function streamOf(request: ApiRequest): Stream {
  const queue = queueOf(request);
  if (!(queue instanceof Stream)) throw badRequest(`${queue.subject} is not a stream`);
  return queue;
}

/** A consumer can move a group too, so this needs no more than consuming does. */
function readableStream(request: ApiRequest): Stream {
  const stream = streamOf(request);
  checkMayRead(request, stream);
  return stream;
}

function groupView({ name, members, assignments, missed }: Group): object {
  const partitions = assignments.map(({ log, offset, holder, cursor }) => ({
    partition: log.number,
    offset,
    lag: Math.max(0, log.next - Math.max(offset, log.first)),
    missed: cursor.missed,
    consumer_tag: holder?.consumer.tag ?? null,
  }));
  return { name, members: members.length, lag: sum(partitions, ({ lag }) => lag), missed, partitions };
}

function partitions(request: ApiRequest): object[] {
  return streamOf(request).log.partitions.map(({ number, first, next, bytes }) => {
    return { partition: number, first_offset: first, next_offset: next, bytes };
  });
}

async function move(request: ApiRequest, { offset, timestamp, partition }: Input<typeof moving>): Promise<Response> {
  const stream = readableStream(request);
  if ((offset === undefined) === (timestamp === undefined)) throw badRequest('give either offset or timestamp');
  const start =
    typeof offset === 'string'
      ? startNamed(offset, request.vhost().clock.nowMs())
      : (offset ?? { timeMs: 1000 * Number(timestamp) });
  const before = stream.groups.find(request.param('group'));
  await stream.groups.reset(
    request.param('group'),
    start,
    partition === undefined ? undefined : stream.partition(partition).number,
  );
  return request.stored(before);
}

function remove(request: ApiRequest): void {
  const { groups } = readableStream(request);
  groups.delete(found(groups.find(request.param('group'))));
}

export const streamRoutes: Route[] = [
  strictRoute(['GET', '/queues/:vhost/:queue/partitions', 'management'], {}, partitions),
  strictRoute(['GET', '/queues/:vhost/:queue/groups', 'management'], {}, (request) =>
    streamOf(request).groups.stored.map(groupView),
  ),
  strictRoute(['PUT', '/queues/:vhost/:queue/groups/:group', 'management'], moving, move),
  strictRoute(['DELETE', '/queues/:vhost/:queue/groups/:group', 'management'], {}, remove),
];
