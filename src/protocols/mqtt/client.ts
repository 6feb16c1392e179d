import type { Channel } from '../../core/session/channel.ts';
import type { Session } from '../../core/session/session.ts';
import type { SocketOutbox } from '../shared/outbox.ts';
import type { Version } from './codec/primitives.ts';
import type { MqttSettings } from './settings.ts';
import type { Topics } from './topics.ts';

/** What the parts of one logged-in client share. */
export interface Client {
  readonly id: string;
  readonly version: Version;
  readonly session: Session;
  readonly channel: Channel;
  readonly output: SocketOutbox;
  readonly settings: MqttSettings;
  readonly topics: Topics;
}
