import type { User } from './user.ts';

/** The lowest tag that an action requires. */
export type Rank = 'management' | 'policymaker' | 'monitoring' | 'administrator';

/** The tags that give each rank. An administrator has every rank. */
const TAGS: Record<Rank, string[]> = {
  management: ['management', 'policymaker', 'monitoring'],
  policymaker: ['policymaker'],
  monitoring: ['monitoring'],
  administrator: [],
};

export function hasRank(user: User, rank: Rank): boolean {
  return user.hasTag('administrator', ...TAGS[rank]);
}
