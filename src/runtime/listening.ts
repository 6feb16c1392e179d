import { once } from 'node:events';
import { type AddressInfo, connect, type Server } from 'node:net';
import { authorityOf } from './addresses.ts';
import { errorCode, errorText, StartupError } from './startup-error.ts';

export const SOCKET_OPTIONS = { noDelay: true, keepAlive: true };

/** How many free ports to try, because one that is free on 127.0.0.1 may be taken on ::1. */
const FREE_PORT_TRIES = 10;
const NO_IPV6: unknown[] = ['EADDRNOTAVAIL', 'EAFNOSUPPORT', 'EPROTONOSUPPORT'];
const PROBE_TIMEOUT_MS = 500;

export interface Endpoint {
  /** The default is 127.0.0.1 plus ::1 where there is IPv6, since `localhost` may mean either. */
  readonly host: string | undefined;
  /** 0 picks a free port. */
  readonly port: number;
  /** The protocol's name, for errors. */
  readonly protocol: string;
  /** Defaults to the current platform. */
  readonly platform?: NodeJS.Platform | undefined;
}

export interface Listening {
  readonly port: number;
  readonly addresses: string[];
  /** One server for each address. */
  readonly servers: Server[];
  /** The `host:port` at which a local client can connect. */
  readonly authority: string;
  /** Stops accepting connections, and leaves the open ones alone. */
  stop(): void;
  /** Undoes `stop`, on the same addresses and port. */
  resume(): Promise<void>;
}

export function isLoopback(address: string): boolean {
  return address === '::1' || /^(::ffff:)?127\./.test(address);
}

export async function listen(endpoint: Endpoint, createServer: () => Server): Promise<Listening> {
  await checkPortFree(endpoint);
  for (let tries = 1; ; tries++) {
    const servers: Server[] = [];
    const stop = (): void => {
      for (const server of servers) server.close();
    };
    const add = async (host: string, port: number): Promise<AddressInfo> => {
      const server = createServer();
      await bind(server, host, port);
      servers.push(server);
      return server.address() as AddressInfo;
    };
    try {
      const { address, port } = await add(endpoint.host ?? '127.0.0.1', endpoint.port);
      if (endpoint.host === undefined) {
        await add('::1', port).catch((error) => {
          if (!NO_IPV6.includes(errorCode(error))) throw error;
        });
      }
      const addresses = servers.map((server) => (server.address() as AddressInfo).address);
      const resume = async (): Promise<void> => {
        try {
          for (const [index, server] of servers.entries()) await bind(server, addresses[index] as string, port);
        } catch (error) {
          stop();
          throw cannotListen({ ...endpoint, port }, error);
        }
      };
      return { port, addresses, servers, authority: authorityOf(reachable(address), port), stop, resume };
    } catch (error) {
      stop();
      const mayRetry = endpoint.port === 0 && errorCode(error) === 'EADDRINUSE' && tries < FREE_PORT_TRIES;
      if (!mayRetry) throw cannotListen(endpoint, error);
    }
  }
}

/**
 * Only Linux refuses to bind an address while another program has the same port on all addresses, or the reverse.
 * Elsewhere both would listen and share the clients, so a port that answers counts as taken.
 */
async function checkPortFree(endpoint: Endpoint): Promise<void> {
  const { host, port, platform = process.platform } = endpoint;
  if (platform === 'linux' || port === 0) return;
  const hosts = host === undefined || host === '::' ? ['127.0.0.1', '::1'] : [reachable(host)];
  const answers = await Promise.all(hosts.map((host) => isAnswering(host, port)));
  if (answers.includes(true)) throw cannotListen(endpoint, { code: 'EADDRINUSE' });
}

function isAnswering(host: string, port: number): Promise<boolean> {
  const socket = connect({ host, port, timeout: PROBE_TIMEOUT_MS });
  return new Promise<boolean>((resolve) => {
    socket.on('connect', () => resolve(true));
    for (const event of ['error', 'timeout']) socket.on(event, () => resolve(false));
  }).finally(() => socket.destroy());
}

async function bind(server: Server, host: string, port: number): Promise<void> {
  server.listen({ host, port, backlog: 4096 });
  await once(server, 'listening');
}

function reachable(address: string): string {
  if (address === '0.0.0.0') return '127.0.0.1';
  return address === '::' ? '::1' : address;
}

function cannotListen({ host, port, protocol }: Endpoint, cause: unknown): StartupError {
  const code = String(errorCode(cause));
  const advice: Record<string, string> = {
    EADDRINUSE: `The ${protocol} port ${port} is in use. Stop what listens there, or choose another port.`,
    EACCES: `This user may not listen on the ${protocol} port ${port}. Choose another port.`,
  };
  const otherwise = `Cannot listen on ${host ?? 'loopback'} (${errorText(cause)}). Choose an address of this machine.`;
  return new StartupError(code, advice[code] ?? otherwise, cause);
}
