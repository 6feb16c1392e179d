import type { Broker } from '../core/broker/broker.ts';

/** It is synchronous, so one batch erases all. The cluster's id goes too, so whatever starts next finds a new store. */
export function eraseAll({ vhosts, users, parameters }: Broker): void {
  for (const vhost of vhosts.all) vhosts.erase(vhost);
  for (const user of users.all) users.delete(user);
  for (const { name } of parameters.all) parameters.erase(name);
}
