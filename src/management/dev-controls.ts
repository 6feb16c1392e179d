// What the routes of `--dev` act on. Without `vhost`, a call concerns the whole broker, or names a queue or an exchange of
// the default vhost.

import type { Message } from '../message/message.ts';
import type { Warning } from '../runtime/warning.ts';
import type { Faults } from './dev-faults.ts';

export interface Wait {
  readonly vhost?: string | undefined;
  readonly timeoutMs?: number | undefined;
  /** Ends the wait, so that it takes no message that a later wait should get. */
  readonly signal?: AbortSignal | undefined;
}

export interface MessageWait extends Wait {
  readonly match?: ((message: Message) => boolean | PromiseLike<boolean>) | undefined;
}

/** A wait has run out of time, or was cut short by a reset or a close. */
export class WaitFailed extends Error {
  constructor(
    message: string,
    readonly isTimeout: boolean,
  ) {
    super(message);
  }

  static cutShort(cause: string, subject: string): WaitFailed {
    return new WaitFailed(`${cause} while waiting for ${subject}.`, false);
  }
}

export interface SettledMessage {
  readonly outcome: 'acked' | 'rejected' | 'requeued';
  readonly message: Message;
}

export interface DevWaits {
  forMessage(queue: string, wait: MessageWait): Promise<Message>;
  forSettlement(queue: string, wait: MessageWait): Promise<SettledMessage>;
  forConsumer(queue: string, wait: Wait): Promise<void>;
  forIdle(wait: Wait): Promise<void>;
}

export interface DevCapture {
  readonly id: string;
  messages(): Message[];
  waitForMessage(wait: Omit<MessageWait, 'vhost'>): Promise<Message>;
  stop(): void;
}

export interface DevControls {
  readonly faults: Faults;
  readonly waits: DevWaits;
  /** Whether the store has only ever been used under `--dev`, so that its data may be erased. */
  readonly isDisposable: boolean;
  /** Crashes are numbered from 1. Returns the last that hit the vhost, or any vhost, or else 0. */
  lastCrash(vhost?: string): number;
  nowMs(vhost?: string): number;
  advance(ms: number, vhost?: string, graceMs?: number): Promise<void>;
  reset(vhost?: string): Promise<void>;
  restart(vhost?: string): Promise<void>;
  stop(vhost?: string): Promise<void>;
  start(vhost?: string): Promise<void>;
  clearMessages(vhost?: string): Promise<void>;
  capture(exchange: string, pattern?: string, vhost?: string): DevCapture;
  findCapture(id: string): DevCapture | undefined;
  warnings(vhost?: string): Warning[];
}
