import type { Broker } from '../../core/broker/broker.ts';
import { Stream } from '../../core/stream/stream.ts';
import { preconditionFailed } from '../../message/errors.ts';
import { checkShortString } from '../../message/text.ts';
import { checkOptionNames } from '../../runtime/option-names.ts';
import { messageOf } from './messaging.ts';
import type { InPartition, StreamMessage, Streams } from './types.ts';

const DEFAULT_COUNT = 100;
const MAX_FETCH_BYTES = 64 * 1024 * 1024;

function checkWhole(name: string, value: number): number {
  if (Number.isSafeInteger(value) && value >= 0) return value;
  throw new TypeError(`The ${name} must be a whole number from 0 up.`);
}

function checkGroup(name: string): string {
  if (name === '') throw new TypeError("A group's name must not be empty.");
  return checkShortString(name, "a group's name");
}

export function streamsOf(broker: Broker): Streams {
  const find = (name: string, options: InPartition = {}, ...otherOptions: string[]) => {
    checkOptionNames(options, ['vhost', 'partition', ...otherOptions]);
    const { vhost: vhostName = broker.settings.defaultVhost, partition = 0 } = options;
    const vhost = broker.vhost(vhostName);
    const stream = vhost.anyQueue(name);
    if (!(stream instanceof Stream)) throw preconditionFailed(`${stream.subject} is not a stream`);
    if (stream.isStopped) throw new Error('the broker is closed');
    return { stream, log: stream.partition(partition), journal: vhost.journal };
  };
  return {
    async fetch(name, offset, { count = DEFAULT_COUNT, ...where } = {}) {
      const { stream, log } = find(name, where, 'count');
      const messages: StreamMessage[] = [];
      let bytes = 0;
      checkWhole('count', count);
      for await (const { seq, message } of stream.read(log, checkWhole('offset', offset), log.syncedEnd)) {
        if (messages.length >= count || bytes >= MAX_FETCH_BYTES) break;
        messages.push(Object.assign(messageOf(message), { offset: seq }));
        bytes += message.bytes.length;
      }
      return messages;
    },
    async commit(name, group, offset, where) {
      const { stream, log, journal } = find(name, where);
      await stream.groups.reset(checkGroup(group), checkWhole('offset', offset), log.number);
      await journal.flush();
    },
    async committed(name, group, where) {
      const { stream, log } = find(name, where);
      return stream.groups.find(group)?.offsets[log.number];
    },
  };
}
