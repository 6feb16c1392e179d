import { writeFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { NOTES_HEADER } from '../../management/settings.ts';
import { readBytes } from '../../runtime/read-bytes.ts';
import type { Commands } from '../command.ts';
import { Exit, Failure } from '../failure.ts';
import { printable, say } from '../output.ts';
import { type Json, path } from '../remote.ts';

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
  close_all_connections: {
    usage: '<reason>',
    async run({ remote, announce, vhost, options }, reason = '') {
      announce(
        `Closing all connections ${options.global ? `to node ${remote.node} (across all vhosts)` : `in vhost ${vhost}`}, reason: ${reason}...`,
      );
      const connections = await remote.get<Json[]>(
        options.global ? '/connections' : path`/vhosts/${vhost}/connections`,
      );
      const headers = { 'x-reason': reason.replace(/[^ -~]/g, '?') };
      // One that has gone meanwhile is no failure.
      for (const { name } of connections)
        await remote.attempt('DELETE', path`/connections/${name}`, undefined, headers);
      return say(`Closed ${connections.length} connections`);
    },
  },
  import_definitions: {
    usage: '[file]',
    async run({ remote, announce, options }, file = '-') {
      const bytes = file === '-' ? await buffer(process.stdin) : await readBytes(file);
      announce(`Importing definitions in JSON from ${file === '-' ? 'standard input' : `a file at "${file}"`} ...`);
      const { headers } = await remote.send(
        'POST',
        options.vhost === undefined ? '/definitions' : path`/definitions/${options.vhost}`,
        bytes,
      );
      const notes: string[] = JSON.parse(decodeURIComponent(String(headers[NOTES_HEADER] ?? '[]')));
      for (const note of notes) console.error(`Note: ${printable(note)}`);
      return say('Successfully imported the definitions.');
    },
  },
  export_definitions: {
    usage: '<file|->',
    async run({ remote, announce, options }, file = '-') {
      const { body } = await remote.send(
        'GET',
        options.vhost === undefined ? '/definitions' : path`/definitions/${options.vhost}`,
      );
      if (file === '-') return console.log(body);
      announce(`Exporting definitions in JSON to a file at "${file}" ...`);
      // It holds the hashes of passwords.
      await writeFile(file, body, { mode: 0o600 }).catch((error) => {
        throw new Failure(Exit.data, `${file} cannot be written: ${error.code}`);
      });
    },
  },
};
