import type { Credentials, Login, Refusal } from '../../auth/authenticator.ts';
import type { Broker } from '../../core/broker/broker.ts';
import type { Peer } from '../../core/session/peer.ts';

/** Asks the login back ends, logs a refusal, and tells the event exchange of the outcome. */
export async function logIn(
  broker: Broker,
  peer: Peer,
  credentials: Credentials,
  mechanism: string,
): Promise<Login | Refusal> {
  const login = await broker.logins.logIn(credentials, peer);
  const { name, network } = peer;
  if ('refusal' in login)
    broker.logger.warn({ peer: name, user: credentials.username, cause: login.refusal }, 'Login refused');
  broker.events?.emit(`user.authentication.${'refusal' in login ? 'failure' : 'success'}`, {
    name: 'refusal' in login ? credentials.username : login.user.name,
    error: 'refusal' in login ? login.refusal : undefined,
    auth_mechanism: mechanism,
    connection_name: name,
    connection_type: 'network',
    peer_host: network?.peerHost,
    peer_port: network?.peerPort,
    ssl: network?.tls !== undefined,
  });
  return login;
}

/** The login that a client's certificate proves, if it has shown a trusted one. */
export function certifiedLogin({ settings }: Pick<Broker, 'settings'>, peer: Peer): Credentials | undefined {
  const username = peer.network?.tls?.certificate?.[settings.certificateLoginFrom];
  return username === undefined ? undefined : { username, password: undefined };
}
