import { writeFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { NOTES_HEADER } from '../../../management/settings.ts';
import { readBytes } from '../../../runtime/read-bytes.ts';
import type { Commands, Options } from '../command.ts';
import { Exit, Failure } from '../failure.ts';
import { printable, say } from '../output.ts';
import { type Json, path, type Remote, reasonOf } from '../remote.ts';

const definitionsRoute = ({ vhost }: Options): string =>
  vhost === undefined ? '/definitions' : path`/definitions/${vhost}`;

/** One that has gone meanwhile is no failure. */
async function closeConnection(remote: Remote, name: unknown, reason: string): Promise<void> {
  const headers = { 'x-reason': reason.replace(/[^ -~]/g, '?') };
  const answer = await remote.attempt('DELETE', path`/connections/${name}`, undefined, headers);
  if (answer.status >= 300 && answer.status !== 404) throw new Failure(Exit.unavailable, reasonOf(answer));
}

export const topologyCommands: Commands = {
  purge_queue: {
    usage: '<queue>',
    async run({ remote, announce, vhost }, name) {
      const route = path`/queues/${vhost}/${name}`;
      announce(`Purging queue '${name}' in vhost '${vhost}' ...`);
      if (!(await remote.lookUp(route))) throw new Failure(Exit.data, 'No such queue was found');
      await remote.send('DELETE', `${route}/contents`);
    },
  },
  delete_queue: {
    usage: '<queue>',
    async run({ remote, announce, vhost, options }, name) {
      const route = path`/queues/${vhost}/${name}`;
      const { 'if-empty': ifEmpty = false, 'if-unused': ifUnused = false } = options;
      const conditions = [ifEmpty && 'if queue is empty', ifUnused && 'if queue is unused']
        .filter(Boolean)
        .join(' and ');
      announce(`Deleting queue '${name}' on vhost '${vhost}' ${conditions && `${conditions} `}...`);
      const queue = await remote.lookUp(route);
      if (!queue) throw new Failure(Exit.usage, 'No such queue was found');
      await remote.send('DELETE', `${route}?if-empty=${ifEmpty}&if-unused=${ifUnused}`);
      return say(`Queue was successfully deleted with ${queue.messages_ready} ready messages`);
    },
  },
  close_connection: {
    usage: '<connection> <reason>',
    async run({ remote, announce }, name = '', reason = '') {
      announce(`Closing connection ${name}, reason: ${reason}...`);
      await closeConnection(remote, name, reason);
    },
  },
  close_all_connections: {
    usage: '<reason>',
    async run({ remote, announce, vhost, options: { global } }, reason = '') {
      const scope = global ? `to node ${remote.node} (across all vhosts)` : `in vhost ${vhost}`;
      announce(`Closing all connections ${scope}, reason: ${reason}...`);
      const connections = await remote.get<Json[]>(global ? '/connections' : path`/vhosts/${vhost}/connections`);
      for (const { name } of connections) await closeConnection(remote, name, reason);
      return say(`Closed ${connections.length} connections`);
    },
  },
  import_definitions: {
    usage: '[file]',
    async run({ remote, announce, options }, file = '-') {
      const bytes = file === '-' ? await buffer(process.stdin) : await readBytes(file);
      announce(`Importing definitions in JSON from ${file === '-' ? 'standard input' : `a file at "${file}"`} ...`);
      const { headers } = await remote.send('POST', definitionsRoute(options), bytes);
      const notes: string[] = JSON.parse(decodeURIComponent(String(headers[NOTES_HEADER] ?? '[]')));
      for (const note of notes) console.error(`Note: ${printable(note)}`);
      return say('Successfully imported the definitions.');
    },
  },
  export_definitions: {
    usage: '<file|->',
    async run({ remote, announce, options }, file = '-') {
      const { body } = await remote.send('GET', definitionsRoute(options));
      if (file === '-') return console.log(body);
      announce(`Exporting definitions in JSON to a file at "${file}" ...`);
      // It holds the hashes of passwords.
      await writeFile(file, body, { mode: 0o600 }).catch((error) => {
        throw new Failure(Exit.data, `${file} cannot be written: ${error.code}`);
      });
    },
  },
};
