import { type Json, path } from '../api-client.ts';
import type { Commands } from '../command.ts';

/** RabbitMQ's tools do not have these commands. */
export const streamCommands: Commands = {
  list_stream_groups: {
    description: "list a stream's groups, with their offsets and lag",
    usage: '<stream>',
    async run({ api, announce, vhost }, stream) {
      announce(`Listing groups of stream '${stream}' in vhost '${vhost}' ...`);
      const groups = await api.get<{ name: string; partitions: Json[] }[]>(path`/queues/${vhost}/${stream}/groups`);
      const rows = groups.flatMap(({ name, partitions }) =>
        partitions.map((partition) => ({ group: name, ...partition })),
      );
      return { columns: ['group', 'partition', 'offset', 'lag', 'consumer_tag', 'missed'], rows };
    },
  },
  reset_stream_group: {
    description: 'move a group to another place in its stream',
    usage: '<stream> <group> <offset|first|last|next|age|date> [partition]',
    async run({ api, announce, vhost }, stream, group, to = '', partition) {
      announce(`Resetting group '${group}' of stream '${stream}' in vhost '${vhost}' to ${to} ...`);
      const timeMs = /^\d{4}-\d\d-\d\d/.test(to) ? Date.parse(to) : Number.NaN;
      const position = Number.isNaN(timeMs) ? { offset: to } : { timestamp: Math.floor(timeMs / 1000) };
      await api.send('PUT', path`/queues/${vhost}/${stream}/groups/${group}`, { ...position, partition });
    },
  },
  delete_stream_group: {
    description: 'delete a group and its offsets',
    usage: '<stream> <group>',
    async run({ api, announce, vhost }, stream, group) {
      announce(`Deleting group '${group}' of stream '${stream}' in vhost '${vhost}' ...`);
      await api.send('DELETE', path`/queues/${vhost}/${stream}/groups/${group}`);
    },
  },
};
