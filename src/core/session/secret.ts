import type { Access } from '../../auth/access.ts';
import { notAllowed } from '../../message/errors.ts';
import { type Clock, DeadlineTimer } from '../../runtime/clock.ts';
import type { Logger } from '../../runtime/logger.ts';
import { Sequence } from '../../runtime/one-at-a-time.ts';
import type { SessionAdapter } from './adapter.ts';

const MAX_PENDING_UPDATES = 16;

interface SecretHost {
  readonly access: Access;
  readonly logger: Logger;
  readonly info: { readonly peer: { readonly name: string } };
  recheckPermissions(): void;
}

/** The token behind a session: it stops the consumers when that expires, and takes a new one. */
export class Secret {
  private readonly expiry: DeadlineTimer;
  private readonly updates = new Sequence();
  private pendingCount = 0;
  private isClosed = false;

  constructor(
    private readonly session: SecretHost,
    private readonly adapter: Pick<SessionAdapter, 'onTokenExpired'>,
    private readonly clock: Clock,
  ) {
    this.expiry = new DeadlineTimer(clock, () => this.onExpiry());
    this.expiry.fireBy(session.access.user.expiresAtMs);
  }

  /** Updates take effect in order. One that is refused rejects, and the session must then be ended. */
  update(secret: string, reply: () => void): Promise<void> {
    if (this.pendingCount >= MAX_PENDING_UPDATES) {
      throw notAllowed(`more than ${MAX_PENDING_UPDATES} new secrets are waiting to be checked`);
    }
    this.pendingCount++;
    return this.updates.run(() => this.apply(secret, reply)).finally(() => this.pendingCount--);
  }

  close(): void {
    this.isClosed = true;
    this.expiry.cancel();
  }

  private async apply(secret: string, reply: () => void): Promise<void> {
    const { user, vhost } = this.session.access;
    const refusal = await user.updateSecret(secret);
    if (this.isClosed) return;
    const cause = refusal ?? (user.mayEnter(vhost) ? undefined : `it gives no access to vhost '${vhost}'`);
    if (cause !== undefined) {
      this.log({ cause }, 'New secret refused');
      throw notAllowed('New secret was refused by one of the backends');
    }
    reply();
    this.expiry.fireBy(user.expiresAtMs);
    this.session.recheckPermissions();
  }

  private onExpiry(): void {
    const { user } = this.session.access;
    if (this.clock.nowMs() < user.expiresAtMs) {
      this.expiry.fireBy(user.expiresAtMs);
      return;
    }
    this.log({}, 'A token has expired: its connection may do nothing until it sends a new one');
    user.onExpired();
    this.adapter.onTokenExpired?.();
    this.session.recheckPermissions();
  }

  private log(fields: object, message: string): void {
    const { logger, info, access } = this.session;
    logger.warn({ peer: info.peer.name, user: access.user.name, ...fields }, message);
  }
}
