import type { Commands } from '../command.ts';
import { type Json, path } from '../remote.ts';

/** Leveret's own. */
export const streamCommands: Commands = {
  list_stream_groups: {
    usage: '<stream>',
    async run({ remote, announce, vhost }, stream) {
      announce(`Listing groups of stream '${stream}' in vhost '${vhost}' ...`);
      const groups = await remote.get<{ name: string; partitions: Json[] }[]>(path`/queues/${vhost}/${stream}/groups`);
      const rows = groups.flatMap(({ name, partitions }) =>
        partitions.map((partition) => ({ group: name, ...partition })),
      );
      return { columns: ['group', 'partition', 'offset', 'lag', 'consumer_tag', 'missed'], rows };
    },
  },
  reset_stream_group: {
    usage: '<stream> <group> <offset|first|last|next|age|date> [partition]',
    async run({ remote, announce, vhost }, stream, group, to = '', partition) {
      announce(`Resetting group '${group}' of stream '${stream}' in vhost '${vhost}' to ${to} ...`);
      const timeMs = /^\d{4}-\d\d-\d\d/.test(to) ? Date.parse(to) : Number.NaN;
      const place = Number.isNaN(timeMs) ? { offset: to } : { timestamp: Math.floor(timeMs / 1000) };
      await remote.send('PUT', path`/queues/${vhost}/${stream}/groups/${group}`, { ...place, partition });
    },
  },
  delete_stream_group: {
    usage: '<stream> <group>',
    async run({ remote, announce, vhost }, stream, group) {
      announce(`Deleting group '${group}' of stream '${stream}' in vhost '${vhost}' ...`);
      await remote.send('DELETE', path`/queues/${vhost}/${stream}/groups/${group}`);
    },
  },
};
