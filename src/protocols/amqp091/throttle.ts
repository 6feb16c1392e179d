import type { Duplex } from 'node:stream';
import type { Broker } from '../../core/broker/broker.ts';
import type { Session } from './session.ts';

/** With this much waiting behind methods that wait for the store, the client is no longer read. */
const MAX_HELD_BYTES = 4 * 1024 * 1024;

/** Reads a client only while what it sends can be dealt with. The rest waits in TCP, and so in the client. */
export class Throttle {
  isPaused = false;
  isBlocked = false;
  private session: Session | undefined = undefined;
  private awaitsStore = false;

  constructor(
    private readonly socket: Duplex,
    private readonly broker: Broker,
  ) {}

  /** Without a session, nothing that a client sends is kept, so there is no reason to wait. */
  serve(session: Session | undefined): void {
    this.session = session;
    this.broker.alarms.onCleared.delete(this.unblock);
    this.update();
  }

  /** To be called when what the client sent has been dealt with, in whole or in part. */
  update(): void {
    const { session } = this;
    if (session?.hasPublished) this.afterPublishing(session);
    const mustWait =
      session !== undefined &&
      (session.isDraining ||
        this.awaitsStore ||
        this.isBlocked ||
        session.heldBytes > MAX_HELD_BYTES ||
        session.outbox.flooded);
    if (mustWait === this.isPaused) return;
    this.isPaused = mustWait;
    if (mustWait) this.socket.pause();
    else this.socket.resume();
  }

  private afterPublishing(session: Session): void {
    const { alarms } = this.broker;
    const { journal } = session.vhost;
    session.hasPublished = false;
    alarms.poll();
    if (alarms.reason !== undefined && !this.isBlocked) {
      this.isBlocked = true;
      alarms.onCleared.add(this.unblock);
      if (session.wantsBlockedNotice) session.outbox.send(0, { name: 'connection.blocked', reason: alarms.reason });
    }
    if (journal.congested && !this.awaitsStore) {
      this.awaitsStore = true;
      journal.onRoom(() => {
        this.awaitsStore = false;
        this.update();
      });
    }
  }

  private readonly unblock = (): void => {
    this.isBlocked = false;
    if (this.session?.wantsBlockedNotice) this.session.outbox.send(0, { name: 'connection.unblocked' });
    this.update();
  };
}
