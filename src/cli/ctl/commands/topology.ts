import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { NOTES_HEADER } from '../../../management/settings.ts';
import { readBytes } from '../../../runtime/read-bytes.ts';
import { writeWhole } from '../../../server/whole-file.ts';
import { type ApiClient, type ApiResponse, errorOf, type Json, path } from '../api-client.ts';
import type { Commands } from '../command.ts';
import { CommandError, ExitCode } from '../errors.ts';
import type { Options } from '../options.ts';
import { printable, textReport } from '../output.ts';

/** The global parameter that holds the digest of the last import with `--skip-if-unchanged`. */
const DIGEST_ROUTE = '/global-parameters/imported_definition_hash_value';

const definitionsRoute = ({ vhost }: Options): string =>
  vhost === undefined ? '/definitions' : path`/definitions/${vhost}`;

/** Prints what an import has left out. */
export function printNotes({ headers }: ApiResponse): void {
  const notes: string[] = JSON.parse(decodeURIComponent(String(headers[NOTES_HEADER] ?? '[]')));
  for (const note of notes) console.error(`Note: ${printable(note)}`);
}

/** A connection that has already closed is not an error. */
async function closeConnection(api: ApiClient, name: unknown, reason: string): Promise<void> {
  const headers = { 'x-reason': reason.replace(/[^ -~]/g, '?') };
  const response = await api.attempt('DELETE', path`/connections/${name}`, undefined, headers);
  if (response.status >= 300 && response.status !== 404) throw errorOf(response);
}

export const topologyCommands: Commands = {
  purge_queue: {
    description: "remove a queue's ready messages",
    usage: '<queue>',
    async run({ api, announce, vhost }, name) {
      const route = path`/queues/${vhost}/${name}`;
      announce(`Purging queue '${name}' in vhost '${vhost}' ...`);
      if (!(await api.getIfExists(route))) throw new CommandError(ExitCode.data, 'No such queue was found');
      await api.send('DELETE', `${route}/contents`);
    },
  },
  delete_queue: {
    description: 'delete a queue',
    options: ['ifEmpty', 'ifUnused'],
    usage: '<queue>',
    async run({ api, announce, vhost, options }, name) {
      const route = path`/queues/${vhost}/${name}`;
      const { ifEmpty = false, ifUnused = false } = options;
      const conditions = [ifEmpty && 'if queue is empty', ifUnused && 'if queue is unused']
        .filter(Boolean)
        .join(' and ');
      announce(`Deleting queue '${name}' on vhost '${vhost}' ${conditions && `${conditions} `}...`);
      const queue = await api.getIfExists(route);
      if (!queue) throw new CommandError(ExitCode.usage, 'No such queue was found');
      await api.send('DELETE', `${route}?if-empty=${ifEmpty}&if-unused=${ifUnused}`);
      return textReport(`Queue was successfully deleted with ${queue.messages_ready} ready messages`);
    },
  },
  close_connection: {
    description: 'close a connection, named by its pid in list_connections',
    usage: '<connection> <reason>',
    async run({ api, announce }, name = '', reason = '') {
      announce(`Closing connection ${name}, reason: ${reason}...`);
      await closeConnection(api, name, reason);
    },
  },
  close_all_connections: {
    description: 'close every connection to a vhost',
    options: ['global', 'limit', 'perConnectionDelay'],
    usage: '<reason>',
    async run({ api, announce, vhost, options: { global, limit, perConnectionDelay } }, reason = '') {
      const scope = global ? `to node ${api.node} (across all vhosts)` : `in vhost ${vhost}`;
      announce(`Closing all connections ${scope}, reason: ${reason}...`);
      const all = await api.get<Json[]>(global ? '/connections' : path`/vhosts/${vhost}/connections`);
      const connections = all.slice(0, limit || undefined);
      for (const [index, { name }] of connections.entries()) {
        if (index > 0 && perConnectionDelay) await sleep(perConnectionDelay);
        await closeConnection(api, name, reason);
      }
      return textReport(`Closed ${connections.length} connections`);
    },
  },
  close_all_user_connections: {
    description: "close all of a user's connections",
    usage: '<user> <reason>',
    async run({ api, announce }, user = '', reason = '') {
      announce(`Closing connections of user ${user}, reason: ${reason}...`);
      const connections = await api.get<Json[]>(path`/connections/username/${user}`);
      for (const { name } of connections) await closeConnection(api, name, reason);
    },
  },
  import_definitions: {
    description: 'load definitions from a file or standard input',
    usage: '[file]',
    options: ['format', 'skipIfUnchanged'],
    async run({ api, announce, options }, file = '-') {
      const bytes = file === '-' ? await buffer(process.stdin) : await readBytes(file);
      announce(`Importing definitions in JSON from ${file === '-' ? 'standard input' : `a file at "${file}"`} ...`);
      const route = definitionsRoute(options);
      const digest = options.skipIfUnchanged && createHash('sha256').update(`${route} `).update(bytes).digest('hex');
      if (digest && (await api.getIfExists(DIGEST_ROUTE))?.value === digest) {
        return textReport('The definitions have not changed, and are not imported again.');
      }
      printNotes(await api.send('POST', route, bytes));
      if (digest) await api.send('PUT', DIGEST_ROUTE, { value: digest });
      return textReport('Successfully imported the definitions.');
    },
  },
  export_definitions: {
    description: 'save definitions to a file or standard output',
    usage: '<file|->',
    options: ['format'],
    async run({ api, announce, options }, file = '-') {
      const { body } = await api.send('GET', definitionsRoute(options));
      if (file === '-') return console.log(body);
      announce(`Exporting definitions in JSON to a file at "${file}" ...`);
      await writeWhole(file, body);
    },
  },
};
