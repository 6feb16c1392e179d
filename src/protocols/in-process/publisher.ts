import Denque from 'denque';
import type { Flushable } from '../../core/session/adapter.ts';
import type { Channel } from '../../core/session/channel.ts';
import type { Session } from '../../core/session/session.ts';
import { MAX_PROPERTIES_BYTES, type Submission } from '../../message/admission.ts';
import { checkPropertiesSize, Nacked } from '../shared/client-errors.ts';

/** In the scheduler's units. */
const PUBLISH_UNITS = 3;

interface Publish {
  readonly submission: Submission;
  routed: boolean;
  resolve(result: { routed: boolean }): void;
  reject(error: unknown): void;
}

/** Turns publishes and their confirms into promises. An error fails only the publish that caused it. */
export class InProcessPublisher implements Flushable {
  /** A publish waits here for a tick, because its caller may be a logger in the middle of a queue's step. */
  private readonly unsent = new Denque<Publish>();
  private readonly unconfirmed = new Denque<Publish>();
  private failure: Error | undefined = undefined;

  constructor(
    private readonly session: Session,
    private readonly channel: Channel,
  ) {
    channel.startConfirming();
  }

  publish(submission: Submission): Promise<{ routed: boolean }> {
    return new Promise((resolve, reject) => {
      if (this.failure) throw this.failure;
      checkPropertiesSize(submission, MAX_PROPERTIES_BYTES);
      this.unsent.push({ submission, routed: false, resolve, reject });
      this.session.output.beforeFlush(this);
    });
  }

  flush(): void {
    this.session.vhost.scheduler.beginInput();
    while (this.session.acceptsInput && !this.unsent.isEmpty()) {
      const deaths = this.session.pendingDeaths.whenDone();
      if (deaths) this.session.flow.waitFor(deaths);
      else this.sendNext();
    }
  }

  /** For a stop. The messages are in memory already, so they do not wait for a congested journal. */
  sendAll(): void {
    const { flow, vhost } = this.session;
    vhost.scheduler.atomically(() => {
      while (!flow.isBlocked && !this.unsent.isEmpty()) this.sendNext();
    });
  }

  confirm(count: number, isAccepted: boolean): void {
    for (let left = count; left > 0; left--) {
      const { routed, resolve, reject } = this.unconfirmed.shift() as Publish;
      if (isAccepted) resolve({ routed });
      else reject(new Nacked());
    }
  }

  /** Fails every publish that is not confirmed yet, and all later ones. */
  fail(error: Error): void {
    this.failure = error;
    for (const waiting of [this.unconfirmed, this.unsent]) {
      for (const { reject } of waiting.toArray()) reject(error);
      waiting.clear();
    }
  }

  private sendNext(): void {
    const publish = this.unsent.shift() as Publish;
    try {
      const result = this.channel.publish(publish.submission, true);
      publish.routed = result === 'routed';
      if (result === 'later') this.unsent.unshift(publish);
      else this.unconfirmed.push(publish);
    } catch (error) {
      publish.reject(error);
    }
    this.session.flow.spend(PUBLISH_UNITS + (publish.submission.bytes.length >> 11));
    this.session.flow.update();
  }
}
