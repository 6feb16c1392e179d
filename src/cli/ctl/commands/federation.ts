import { type Json, path } from '../api-client.ts';
import type { Commands } from '../command.ts';
import { CommandError, ExitCode } from '../errors.ts';

const COLUMNS = [
  ...['id', 'status', 'type', 'vhost', 'exchange', 'queue', 'upstream', 'upstream_exchange', 'upstream_queue'],
  ...['uri', 'consumer_tag', 'local_connection', 'last_changed', 'error'],
];

export const federationCommands: Commands = {
  federation_status: {
    description: 'list the federation links of all vhosts, with their status',
    options: ['onlyDown'],
    async run({ api, options, announce }) {
      announce(`Listing federation links ${options.onlyDown ? 'which are down ' : ''}...`);
      const links = await api.get<Json[]>(`/federation-links${options.onlyDown ? '/state/down' : ''}`);
      return { columns: COLUMNS, rows: links.map((link) => ({ ...link, last_changed: link.timestamp })) };
    },
  },
  restart_federation_link: {
    description: 'make a federation link connect again',
    usage: '<link_id>',
    async run({ api, announce }, id = '') {
      announce(`Restarting federation link ${id}`);
      const link = (await api.get<Json[]>('/federation-links')).find((each) => each.id === id);
      if (!link) throw new CommandError(ExitCode.unavailable, 'Link with the given ID was not found');
      await api.send('DELETE', path`/federation-links/vhost/${String(link.vhost)}/${id}/${String(link.node)}/restart`);
    },
  },
};
