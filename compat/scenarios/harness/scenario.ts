// A scenario's function runs first, and only builds a script. The script is then played on a broker, step by step.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { DEFAULT_VERSION_NAME, type VersionName } from '../../../src/core/version/versions.ts';
import { Client, type Step } from './client.ts';
import { Normaliser } from './normalise.ts';
import { Peer, type PeerOptions } from './peer.ts';
import type { Transcript } from './transcript.ts';

/** One connection in a scenario, of any protocol. */
export type Actor = Pick<Peer, 'catchUp' | 'read' | 'report' | 'hangUp' | 'isRaw' | 'isConnected'>;

export interface ActorSetting {
  /** The letter that starts its lines. */
  readonly name: string;
  readonly script: Step[];
  readonly normaliser: Normaliser;
  /** The AMQP URL, with the login. */
  readonly url: URL;
  readonly vhost: string;
  readonly ports: ProtocolPorts;
}

export type ProtocolPorts = Partial<Record<'mqtt' | 'stomp', number>>;

export interface ScenarioClients {
  /** Channel 1 of connection `a`. */
  client: Client;
  /** Channel 1 of connection `b`. */
  other: Client;
  /** Channel 1 of a further connection: `c`, `d` and so on. */
  connect(options?: PeerOptions): Client;
  /** Channel 0 of a socket on which nothing has been sent. */
  dial(options?: PeerOptions): Client;
  /** Adds a client of another protocol. */
  join<Joined extends Actor>(make: (setting: ActorSetting) => Joined): Joined;
  wait(ms: number): void;
}

export interface Scenario {
  name: string;
  define(clients: ScenarioClients): void;
}

/** The broker to play on, and how long to wait for it. */
export interface PlayOptions {
  url: string;
  ports?: ProtocolPorts;
  version?: VersionName;
  wait(ms: number): Promise<void>;
  /** A step is over once nothing has arrived for this long. */
  quietMs: number;
  /** The expected transcript of a replay. A step waits for its expected lines, and extra lines still show. */
  recorded?: Transcript;
}

/** A connection that writes raw frames cannot ask whether the broker has read them, so it waits this long. */
const RAW_QUIET_MS = 10;
const LATE_LINE_TIMEOUT_MS = 5000;

export function scenario(name: string, define: Scenario['define']): Scenario {
  return { name, define };
}

export async function play({ define }: Scenario, playOptions: PlayOptions): Promise<Transcript> {
  const script: Step[] = [];
  const peers: Actor[] = [];
  const url = new URL(playOptions.url);
  const vhost = decodeURIComponent(url.pathname.slice(1)) || '/';
  const normaliser = new Normaliser(vhost);
  const nextName = (): string => String.fromCharCode('a'.charCodeAt(0) + peers.length);
  const connect = (options?: PeerOptions): Client => {
    const peer = new Peer(nextName(), playOptions.url, normaliser, options);
    peers.push(peer);
    return new Client(script, peer);
  };
  define({
    client: connect(),
    other: connect(),
    connect,
    dial: (options) => connect({ ...options, logsIn: false }).channel(0),
    join(make) {
      const actor = make({ name: nextName(), script, normaliser, url, vhost, ports: playOptions.ports ?? {} });
      peers.push(actor);
      return actor;
    },
    wait: (ms) => script.push({ label: `${ms} ms pass`, act: () => playOptions.wait(ms).then(() => undefined) }),
  });
  try {
    return await perform(script, peers, playOptions);
  } finally {
    for (const peer of peers) peer.hangUp();
  }
}

async function perform(script: Step[], peers: Actor[], playOptions: PlayOptions): Promise<Transcript> {
  const transcript: Transcript = [];
  let timeoutMs = LATE_LINE_TIMEOUT_MS;
  for (const [index, { label, act, differences }] of script.entries()) {
    const difference = differences?.[playOptions.version ?? DEFAULT_VERSION_NAME];
    try {
      const own = (await act()) ?? [];
      const expected = playOptions.recorded && (difference ?? playOptions.recorded[index])?.observed;
      await catchUp(peers);
      // Once a line is missing the replay has failed, and waiting for more would only slow the report.
      if (!(await linesArrive(peers, (expected?.length ?? 0) - own.length, timeoutMs))) timeoutMs = RAW_QUIET_MS;
      await untilQuiet(peers, playOptions.quietMs);
      const observed = [...own, ...peers.flatMap((peer) => peer.report())];
      transcript.push({ step: label, observed, ...(difference && { difference }) });
    } catch (cause) {
      throw new Error(`step ${index + 1} (${label}) could not be played: ${cause}`, { cause });
    }
  }
  return transcript;
}

async function catchUp(peers: Actor[]): Promise<void> {
  await Promise.all(peers.map((peer) => peer.catchUp()));
}

function countLines(peers: Actor[]): number {
  return peers.reduce((count, peer) => count + peer.read(), 0);
}

async function linesArrive(peers: Actor[], count: number, timeoutMs: number): Promise<boolean> {
  const deadlineMs = performance.now() + timeoutMs;
  while (countLines(peers) < count) {
    if (performance.now() > deadlineMs) return false;
    await sleep(1);
  }
  return true;
}

async function untilQuiet(peers: Actor[], quietMs: number): Promise<void> {
  const hasRawPeer = peers.some((peer) => peer.isRaw && peer.isConnected);
  const pauseMs = hasRawPeer ? 2 * quietMs + RAW_QUIET_MS : quietMs;
  let count: number;
  do {
    count = countLines(peers);
    if (pauseMs > 0) await pause(pauseMs);
    await catchUp(peers);
  } while (countLines(peers) > count);
}

/** On a busy machine a timer can fire before any socket has been read, so the sockets get their turn after it. */
async function pause(ms: number): Promise<void> {
  await sleep(ms);
  await nextTurn();
}
