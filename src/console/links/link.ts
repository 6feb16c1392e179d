// Links and their parameters as the API gives them to the console, which is never with a password.
import type { Identity, Kind, Table } from '../api/types.ts';
import { hasRole } from '../app/scope.ts';
import { nameText } from '../components/format.ts';

export type Side = 'src' | 'dest';

/** An end has a `vhost` only if it is in this broker. */
export interface Link extends Partial<Record<`${Side}_${'uri' | 'vhost' | 'queue' | 'exchange'}`, string>> {
  readonly kind: 'shovel' | 'federation';
  readonly vhost: string;
  readonly name: string;
  readonly upstream?: string;
  readonly state: 'starting' | 'running' | 'down' | 'idle';
  readonly since: string;
  readonly reason: string | null;
  readonly obstacle?: string | null;
  readonly forwarded?: number;
}

export type Component = 'shovel' | 'federation-upstream';

export interface LinkParameter {
  readonly component: string;
  readonly name: string;
  readonly value: Table;
}

interface End {
  /** Undefined if each message goes to the exchange that it came from. */
  readonly kind: Kind | undefined;
  readonly name: string;
  readonly vhost: string | undefined;
  /** The other broker's address, or the vhost. */
  readonly place: string;
}

export const maySeeLinks = (user: Identity): boolean => hasRole(user, 'policymaker') || hasRole(user, 'monitoring');

export function endOf(link: Link, side: Side): End {
  const kind = (['queue', 'exchange'] as const).find((each) => typeof link[`${side}_${each}`] === 'string');
  const vhost = link[`${side}_vhost`];
  const place = vhost === undefined ? (link[`${side}_uri`] ?? '') : `vhost ${nameText(vhost)}`;
  return { kind, name: (kind && link[`${side}_${kind}`]) ?? '', vhost, place };
}
