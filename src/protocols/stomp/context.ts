import type { Channel } from '../../core/session/channel.ts';
import type { BrokerError } from '../../message/errors.ts';
import type { FrameWriter, StompVersion } from './frame-writer.ts';
import type { StompSettings } from './settings.ts';

/** What the parts of one client's session share. */
export interface StompContext {
  readonly channel: Channel;
  readonly frames: FrameWriter;
  readonly settings: StompSettings;
  readonly version: StompVersion;
  readonly sessionId: string;
  /** Sends an ERROR frame with this summary, and closes the connection once the operation at hand is over. */
  refuse(summary: string, error: BrokerError, headers?: Record<string, string>): void;
}
