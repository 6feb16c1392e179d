// The commands that move messages and definitions in or out.

import { appendFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { InvalidInput } from '../../../runtime/invalid-input.ts';
import { readBytes } from '../../../runtime/read-bytes.ts';
import { errorText } from '../../../runtime/startup-error.ts';
import { PRIVATE, UnwritableFile, writeWhole } from '../../../server/whole-file.ts';
import { path } from '../api-client.ts';
import { printNotes } from '../commands/topology.ts';
import { type AdminCall, type AdminCommands, jsonField, request } from './command.ts';
import { printList } from './formats.ts';

const WITHOUT_PAYLOAD = ['routing_key', 'exchange', 'message_count', 'payload_bytes', 'redelivered'];

const definitionsRoute = ({ options: { vhost } }: AdminCall): string =>
  vhost === undefined ? '/definitions' : path`/definitions/${vhost}`;

/** `-` stands for standard input or output. */
function fileOf({ words, fields }: AdminCall): string {
  const [file, ...more] = [...words, ...[fields.file ?? []].flat(), ...(fields.stdin || fields.stdout ? ['-'] : [])];
  if (file === undefined || more.length > 0) throw new InvalidInput('give exactly one file');
  return file;
}

/** Creates the file if it is missing, and otherwise leaves it as it is. */
async function checkWritable(file: string): Promise<void> {
  await appendFile(file, '', { mode: PRIVATE }).catch((error) => {
    throw new UnwritableFile(file, error);
  });
}

async function publish(call: AdminCall): Promise<void> {
  const { routing_key = '', exchange, payload, payload_encoding = 'string' } = call.fields;
  if (call.fields.routing_key === undefined && exchange === undefined) {
    throw new InvalidInput('the argument "routing_key" is required');
  }
  const content =
    payload === undefined
      ? { payload: (await buffer(process.stdin)).toString('base64'), payload_encoding: 'base64' }
      : { payload, payload_encoding };
  const message = { routing_key, properties: jsonField(call, 'properties') ?? {}, ...content };
  const route = path`/exchanges/${call.vhost}/${exchange || 'amq.default'}/publish`;
  const { routed } = JSON.parse((await request(call, 'POST', route, message)).body);
  call.announce(routed ? 'Message published' : 'Message published but NOT routed');
}

async function get(call: AdminCall): Promise<void> {
  const { queue, count = '1', ack_mode, encoding = 'auto', payload_file: file } = call.fields;
  const { ackmode = ack_mode ?? 'ack_requeue_true' } = call.fields;
  if (file && count !== '1') throw new InvalidInput('payload_file takes only one message');
  // A file that cannot be written must be found out before the message leaves its queue.
  if (file) await checkWritable(file);
  const { body } = await request(call, 'POST', path`/queues/${call.vhost}/${queue}/get`, { count, ackmode, encoding });
  const [message] = JSON.parse(body);
  if (file && message) {
    const payload = Buffer.from(message.payload, message.payload_encoding === 'base64' ? 'base64' : 'utf8');
    await writeWhole(file, payload).catch((error) => {
      // The message may have left its queue, so this could be the only copy.
      console.log(body);
      throw new InvalidInput(`${errorText(error)}. The message is on standard output instead`);
    });
  }
  printList(call, body, file ? WITHOUT_PAYLOAD : []);
}

export const transferCommands: AdminCommands = {
  publish: { optional: 'routing_key exchange payload payload_encoding properties vhost', run: publish },
  get: { required: 'queue', optional: 'count ackmode ack_mode encoding payload_file vhost', run: get },
  export: {
    words: '<file>',
    optional: 'file stdout',
    async run(call) {
      const file = fileOf(call);
      const { body } = await request(call, 'GET', definitionsRoute(call));
      if (file === '-') return console.log(body);
      await writeWhole(file, body);
      call.announce(`Exported definitions for ${call.api.url.hostname} to "${file}"`);
    },
  },
  import: {
    words: '<file>',
    optional: 'file stdin',
    async run(call) {
      const file = fileOf(call);
      const bytes = file === '-' ? await buffer(process.stdin) : await readBytes(file);
      printNotes(await request(call, 'POST', definitionsRoute(call), bytes));
      call.announce(`Uploaded definitions from "${file}" to ${call.api.url.hostname}.`);
    },
  },
};
