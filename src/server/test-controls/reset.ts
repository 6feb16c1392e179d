// Returns a stopped broker, or one stopped vhost, to how it was at the start.

import type { Broker } from '../../core/broker/broker.ts';
import type { Document } from '../../core/definitions/document.ts';
import { type Provisions, provision } from '../../core/definitions/provision.ts';
import type { VirtualHost } from '../../core/vhost/vhost.ts';
import { eraseAll } from '../erase.ts';

export async function resetBroker(broker: Broker, provisions: Provisions): Promise<void> {
  eraseAll(broker);
  await provision(broker, provisions);
}

/** The vhost keeps its settings and its users' permissions, so that one which a test has made stays usable. */
export async function resetVhost(broker: Broker, vhost: VirtualHost, { documents = [] }: Provisions): Promise<void> {
  const { vhosts, users, settings } = broker;
  const { name, profile } = vhost;
  // The module is loaded first, so that clients do not find the vhost empty meanwhile.
  const importer = documents.length > 0 ? await import('../../core/definitions/import.ts') : undefined;
  if (vhosts.find(name) !== vhost) return;
  const grants = users.all.flatMap((user) => user.grants.get(name) ?? []);
  const topicGrants = users.all.flatMap((user) => [...(user.topicGrants.get(name)?.values() ?? [])]);

  vhosts.erase(vhost);
  vhosts.catalog.updateProfile(vhosts.add(name), profile);
  for (const { given } of grants) users.permit(given);
  for (const { given } of topicGrants) users.permitTopics(given);
  const parts = documents.map((document) => partFor(name, document, settings.defaultVhost));
  await importer?.importDefinitions(broker, parts, { onlyVhost: name });
  await broker.store.journal.flush();
}

function partFor(name: string, document: Document, defaultVhost: string): Document {
  const own = <Item extends { vhost?: string | null | undefined }>(items: Item[]): Item[] =>
    items.filter(({ vhost }) => (vhost ?? defaultVhost) === name);
  return {
    ...document,
    parameters: own(document.parameters),
    policies: own(document.policies),
    exchanges: own(document.exchanges),
    queues: own(document.queues),
    bindings: own(document.bindings),
  };
}
