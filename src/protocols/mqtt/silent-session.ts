import type { Broker } from '../../core/broker/broker.ts';
import type { ChannelOutput, SessionAdapter } from '../../core/session/adapter.ts';
import type { Session } from '../../core/session/session.ts';
import type { Client } from './client.ts';
import { MqttRouting } from './routing.ts';

function ignore(): void {}

const NO_OUTPUT: ChannelOutput = {
  hearsOfCancels: false,
  outputFor: () => ({ deliver: ignore }),
  returnMessage: ignore,
  confirm: ignore,
  onConsumerCancelled: ignore,
  fail: ignore,
};

/** Runs one synchronous operation with the rights of a client that has gone. It is not listed as a connection. */
export function withSilentSession(
  broker: Broker,
  ended: Session,
  act: (open: Pick<Client, 'session' | 'channel'>) => void,
): void {
  const { info, output, access, vhost } = ended;
  const { network: _, ...peer } = info.peer;
  const adapter: SessionAdapter = {
    info: { ...info, peer },
    output,
    dismiss: ignore,
    onBlocked: ignore,
    onUnblocked: ignore,
    onFlowChanged: ignore,
  };
  const session = broker.openSession(access.user, vhost.name, adapter);
  session.access.client = access.client;
  try {
    const channel = session.openImplicitChannel(NO_OUTPUT);
    channel.publishing.routing = new MqttRouting(session.vhost);
    act({ session, channel });
  } finally {
    session.end();
  }
}
