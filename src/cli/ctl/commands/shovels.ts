import { type Json, path } from '../api-client.ts';
import type { Commands, Invocation } from '../command.ts';
import { CommandError, ExitCode } from '../errors.ts';

/** RabbitMQ's columns, with the API's field for each. */
const COLUMNS = {
  name: 'name',
  pending: 'pending',
  type: 'type',
  state: 'state',
  source: 'src_uri',
  destination: 'dest_uri',
  vhost: 'vhost',
  termination_reason: 'reason',
  destination_protocol: 'dest_protocol',
  source_protocol: 'src_protocol',
  last_changed: 'timestamp',
  source_queue: 'src_queue',
  destination_queue: 'dest_queue',
  remaining: 'remaining',
  remaining_unacked: 'remaining_unacked',
  forwarded: 'forwarded',
  source_exchange: 'src_exchange',
  source_exchange_key: 'src_exchange_key',
  destination_exchange: 'dest_exchange',
  destination_exchange_key: 'dest_exchange_key',
};

async function routeOfExisting({ api, vhost }: Invocation, name: string): Promise<string> {
  const route = path`/shovels/vhost/${vhost}/${name}`;
  if (await api.getIfExists(route)) return route;
  throw new CommandError(ExitCode.unavailable, `Shovel with the given name was not found in virtual host '${vhost}'`);
}

export const shovelCommands: Commands = {
  shovel_status: {
    description: 'list the shovels of all vhosts, with their state',
    async run({ api, announce }) {
      announce('Shovel status ...');
      const rowOf = (shovel: Json): Json =>
        Object.fromEntries(Object.entries(COLUMNS).map(([column, field]) => [column, shovel[field]]));
      return { columns: Object.keys(COLUMNS), rows: (await api.get<Json[]>('/shovels')).map(rowOf) };
    },
  },
  restart_shovel: {
    description: 'make a shovel connect again',
    usage: '<name>',
    async run(invocation, name = '') {
      invocation.announce(`Restarting dynamic Shovel ${name} in virtual host ${invocation.vhost}`);
      await invocation.api.send('DELETE', `${await routeOfExisting(invocation, name)}/restart`);
    },
  },
  delete_shovel: {
    description: 'stop a shovel, and delete its parameter',
    usage: '<name>',
    async run(invocation, name = '') {
      invocation.announce(`Deleting shovel ${name} in vhost ${invocation.vhost}`);
      await invocation.api.send('DELETE', await routeOfExisting(invocation, name));
    },
  },
};
