import { isNearby, type Origin } from '../runtime/origin.ts';
import type { Catalog, CatalogTable } from '../storage/catalog/catalog.ts';
import { GUEST } from './users.ts';

/** By name, where a user may connect from. `private` is this machine and private networks. */
export type LoopbackUsers = Readonly<Record<string, 'loopback' | 'private' | 'anywhere'>>;

const LIKE_GUEST = 'limited-like-guest';

/** Where each user may connect from. */
export class AddressLimits {
  private readonly likeGuest: CatalogTable<string>;

  constructor(
    private readonly catalog: Catalog,
    private readonly configured: LoopbackUsers,
  ) {
    this.likeGuest = catalog.register(LIKE_GUEST, { put: () => {}, delete: () => {} });
  }

  /**
   * Gives guest's limit to this user's logins with guest's password, unless the user has a configured limit. The name is
   * stored, because the user outlasts the configuration that made it.
   */
  limitLikeGuest(username: string): void {
    if (!this.catalog.has(LIKE_GUEST, [username])) this.likeGuest.put([username], username);
  }

  /** Whether guest's limit applies to this login of another user. */
  isLikeGuest(username: string, password: string | undefined): boolean {
    return password === GUEST.password && !this.configured[username] && this.catalog.has(LIKE_GUEST, [username]);
  }

  /** Returns why the user may not connect from there, if so. */
  refusalOf(username: string, password: string | undefined, origin: Origin): string | undefined {
    const isLikeGuest = this.isLikeGuest(username, password);
    const network = this.configured[isLikeGuest ? GUEST.username : username];
    const subject = isLikeGuest ? `with the password '${GUEST.password}', this user` : 'this user';
    if (network === 'loopback' && !origin.isLoopback) return `${subject} may connect only from loopback`;
    if (network === 'private' && !isNearby(origin)) return `${subject} may connect only from a private network`;
    return undefined;
  }
}
