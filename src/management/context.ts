import type { Cluster } from '../cluster/cluster.ts';
import type { Broker } from '../core/broker/broker.ts';
import type { Links } from '../links/links.ts';
import type { AmqpServer } from '../protocols/amqp091/amqp-server.ts';
import type { OptionalProtocol } from '../runtime/protocols.ts';
import type { Semaphore } from '../runtime/semaphore.ts';
import type { TlsSettings } from '../runtime/tls.ts';
import type { Receipts } from './cluster/receipts.ts';
import type { DevControls } from './dev-controls.ts';
import type { JobRegistry } from './job-registry.ts';
import type { NodeControls } from './node-controls.ts';
import type { QueueHeads } from './queue-heads.ts';
import type { Rates } from './rates.ts';
import type { HttpSettings } from './settings.ts';

export type Protocol = 'amqp' | 'http' | 'metrics' | OptionalProtocol;

/** Who an HTTP server is for: users, metrics scrapers, or other nodes. */
export type Audience = 'http' | 'metrics' | 'nodes';

export interface Listener {
  readonly protocol: Protocol;
  readonly port: number;
  readonly addresses: string[];
  readonly tls: TlsSettings | undefined;
}

/** What a broker gives its HTTP server. */
export interface ManagementParts {
  readonly broker: Broker;
  readonly amqp: AmqpServer;
  readonly cluster?: Cluster | undefined;
  readonly links: Links;
  readonly listeners: readonly Listener[];
  readonly dataDir: string | undefined;
  readonly settings: HttpSettings;
  /** Only under `--dev`. */
  readonly testControls?: DevControls | undefined;
  /** Only for a broker that has a token. */
  readonly nodeControls?: NodeControls | undefined;
}

/** What the HTTP routes work with. */
export interface ManagementContext extends ManagementParts {
  readonly receipts: Receipts;
  readonly jobs: JobRegistry;
  readonly rates: Rates;
  readonly heads: QueueHeads;
  /** Each list reserves its number of rows here while it is made, because long ones take much memory. */
  readonly listings: Semaphore;
  /** When the HTTP server started, by the monotonic clock. */
  readonly startedAtMs: number;
}
