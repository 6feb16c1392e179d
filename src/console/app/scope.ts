import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Identity, Overview } from '../api/types.ts';
import type { Query } from './route.ts';

/** The context that every page receives. */
export interface Scope {
  readonly user: Identity;
  readonly vhost: string;
  readonly vhosts: string[];
  readonly query: Query;
  readonly overview: Overview;
}

export const ScopeContext = createContext<Scope | undefined>(undefined);

export function useScope(): Scope {
  const scope = useContext(ScopeContext);
  if (!scope) throw new Error('A page was rendered outside the shell');
  return scope;
}

export type Role = 'monitoring' | 'policymaker' | 'administrator';

export const hasRole = ({ tags }: Identity, role: Role): boolean =>
  tags.includes(role) || tags.includes('administrator');
