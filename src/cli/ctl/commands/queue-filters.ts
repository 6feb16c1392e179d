import type { Json } from '../api-client.ts';
import type { BrokerCommand } from '../command.ts';

/** Adds `--online`, `--offline` and `--local` to a list of queues. A queue is listed if any that is given fits it. */
export function withQueueFilters(list: BrokerCommand): BrokerCommand {
  return {
    ...list,
    options: [...(list.options ?? []), 'online', 'offline', 'local'],
    async run(invocation, ...columns) {
      const table = await list.run(invocation, ...columns);
      const { online, offline, local } = invocation.options;
      if (!(table && 'rows' in table) || online || !(offline || local)) return table ?? undefined;
      // The API lists only queues that are running, so none is offline.
      const { node } = await invocation.api.get('/overview');
      return { ...table, rows: table.rows.filter((row: Json) => local && row.node === node) };
    },
  };
}
