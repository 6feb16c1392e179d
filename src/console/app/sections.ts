import type { ComponentType } from 'preact';
import { DefinitionsPage } from '../admin/definitions.tsx';
import { LimitsPage } from '../admin/limits.tsx';
import { PolicyPage } from '../admin/policy.tsx';
import type { IconName } from '../components/icon.tsx';
import { LinksPage } from '../links/page.tsx';
import { FindPage } from '../losses/find.tsx';
import { BindingsPage } from '../pages/bindings.tsx';
import { ConnectionPage, ConnectionsPage } from '../pages/connections.tsx';
import { ConsumersPage } from '../pages/consumers.tsx';
import { ExchangePage } from '../pages/exchange.tsx';
import { ExchangesPage } from '../pages/exchanges.tsx';
import { OverviewPage } from '../pages/overview.tsx';
import { PoliciesPage } from '../pages/policies.tsx';
import { PublishPage } from '../pages/publish.tsx';
import { QueuePage } from '../pages/queue.tsx';
import { QueuesPage } from '../pages/queues.tsx';
import { UserPage } from '../pages/user.tsx';
import { UsersPage } from '../pages/users.tsx';
import { VhostsPage } from '../pages/vhosts.tsx';
import { JobsPage } from '../toolbox/jobs.tsx';
import { TopologyPage } from '../topology/page.tsx';
import { TracePage } from '../trace/page.tsx';
import type { Role } from './scope.ts';

export interface Section {
  readonly id: IconName;
  readonly title: string;
  /** The shortcut key, pressed after `g`. */
  readonly key: string;
  readonly Page: ComponentType;
  readonly Detail?: ComponentType<{ name: string }>;
  readonly needs?: Role;
  readonly worksWithoutVhost?: boolean;
}

const ADMINISTRATIVE = { needs: 'administrator', worksWithoutVhost: true } as const;

export const GROUPS: Record<string, Section[]> = {
  Watch: [
    { id: 'overview', title: 'Overview', key: 'o', Page: OverviewPage },
    { id: 'topology', title: 'Topology', key: 'm', Page: TopologyPage },
    { id: 'trace', title: 'Trace', key: 't', Page: TracePage },
  ],
  Messaging: [
    { id: 'queues', title: 'Queues', key: 'q', Page: QueuesPage, Detail: QueuePage },
    { id: 'exchanges', title: 'Exchanges', key: 'e', Page: ExchangesPage, Detail: ExchangePage },
    { id: 'bindings', title: 'Bindings', key: 'b', Page: BindingsPage },
    { id: 'publish', title: 'Publish', key: 'p', Page: PublishPage },
    { id: 'jobs', title: 'Jobs', key: 'j', Page: JobsPage },
  ],
  Clients: [
    { id: 'connections', title: 'Connections', key: 'c', Page: ConnectionsPage, Detail: ConnectionPage },
    { id: 'consumers', title: 'Consumers', key: 's', Page: ConsumersPage },
  ],
  Manage: [
    { id: 'policies', title: 'Policies', key: 'l', Page: PoliciesPage, Detail: PolicyPage },
    { id: 'links', title: 'Links', key: 'k', Page: LinksPage },
    { id: 'users', title: 'Users', key: 'u', Page: UsersPage, Detail: UserPage, ...ADMINISTRATIVE },
    { id: 'vhosts', title: 'Vhosts', key: 'v', Page: VhostsPage, ...ADMINISTRATIVE },
    { id: 'limits', title: 'Limits', key: 'i', Page: LimitsPage, ...ADMINISTRATIVE },
    { id: 'definitions', title: 'Definitions', key: 'd', Page: DefinitionsPage, ...ADMINISTRATIVE },
  ],
};

/** The sidebar has a search box for it, in place of a link. */
const FIND: Section = { id: 'find', title: 'The last search for an id', key: 'f', Page: FindPage };

export const SECTIONS = [...Object.values(GROUPS).flat(), FIND];
