// The kinds of box and edge. A new kind needs a row here, a colour in topology.css, and a source in vhost-graph.ts.
import { exchangeAlias } from '../api/http.ts';
import { hrefTo } from '../app/route.ts';
import type { IconName } from '../components/icon.tsx';

interface NodeStyle {
  readonly icon: IconName;
  readonly cornerRadius: number;
  /** The address of its own page. */
  hrefOf(name: string): string;
}

export const NODE_KINDS = {
  exchange: { icon: 'exchanges', cornerRadius: 24, hrefOf: (name) => hrefTo('exchanges', exchangeAlias(name)) },
  queue: { icon: 'queues', cornerRadius: 8, hrefOf: (name) => hrefTo('queues', name) },
  /** A link's end in another broker or vhost. */
  endpoint: { icon: 'links', cornerRadius: 2, hrefOf: () => hrefTo('links') },
} satisfies Record<string, NodeStyle>;

/** Each kind's title in the key. */
export const EDGE_KINDS = { binding: 'Binding', 'dead-letter': 'Dead letters', alternate: 'Alternate', link: 'Link' };

export type NodeKind = keyof typeof NODE_KINDS;
export type EdgeKind = keyof typeof EDGE_KINDS;
