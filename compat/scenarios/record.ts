// Plays the scenarios on RabbitMQ and writes down its answers.
//   npm run compat -- record [--rabbitmq-version 3.13] [--reference amqp://… --management http://… [--mqtt-port N] [--stomp-port N]] [part of "topic: scenario name"]…
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { DEFAULT_VERSION_NAME, VERSION_NAMES } from '../../src/core/version/versions.ts';
import { protocolTopics } from '../protocols/topics.ts';
import { startRabbitMQ } from '../rabbitmq.ts';
import { type ProtocolPorts, play, type Scenario } from './harness/scenario.ts';
import { readRecordings, showTranscript, type Transcript, writeRecordings } from './harness/transcript.ts';
import { topics as amqpTopics } from './topics.ts';

interface Reference {
  url: string;
  managementUrl: string;
  ports: ProtocolPorts;
  stop?(): Promise<void>;
}

const PLUGINS = ['rabbitmq_management', 'rabbitmq_consistent_hash_exchange', 'rabbitmq_mqtt', 'rabbitmq_stomp'];
const RUNS = 2;
const SCENARIOS_AT_ONCE = 6;
/** A busy machine can make an answer miss its step, so runs that disagree get one more chance, at a slower pace. */
const QUIET_MS = [40, 100];

const { values, positionals: filters } = parseArgs({
  options: {
    reference: { type: 'string' },
    management: { type: 'string' },
    'mqtt-port': { type: 'string' },
    'stomp-port': { type: 'string' },
    'rabbitmq-version': { type: 'string', default: DEFAULT_VERSION_NAME },
  },
  allowPositionals: true,
});
const version =
  VERSION_NAMES.find((name) => name === values['rabbitmq-version']) ??
  quit(`The versions are ${VERSION_NAMES.join(', ')}.`);
// The other protocols are recorded from the default version alone.
const topics = { ...amqpTopics, ...(version === DEFAULT_VERSION_NAME && protocolTopics) };
const chosen = Object.entries(topics)
  .flatMap(([topic, scenarios]) => scenarios.map((scenario) => ({ scenario, title: `${topic}: ${scenario.name}` })))
  .filter(({ title }) => filters.length === 0 || filters.some((filter) => title.includes(filter)));
if (chosen.length === 0) quit(`No scenario's name contains ${filters.join(' or ')}.`);
if (!values.reference !== !values.management) quit('Give --reference and --management together, or neither.');

const reference: Reference =
  values.reference && values.management
    ? {
        url: values.reference,
        managementUrl: values.management,
        ports: { mqtt: Number(values['mqtt-port']), stomp: Number(values['stomp-port']) },
      }
    : await startRabbitMQ({ version, plugins: PLUGINS });
const fresh = new Map<Scenario, Transcript>();
try {
  const waiting = [...chosen];
  await Promise.all(Array.from({ length: SCENARIOS_AT_ONCE }, () => recordFrom(waiting)));
} finally {
  await reference.stop?.();
}
for (const [topic, scenarios] of Object.entries(topics)) save(topic, scenarios);
console.log(`Recorded ${fresh.size} of ${chosen.length} scenarios.`);
process.exitCode = fresh.size === chosen.length ? 0 : 1;

function quit(message: string): never {
  console.error(message);
  process.exit(2);
}

async function recordFrom(waiting: typeof chosen): Promise<void> {
  for (let next = waiting.shift(); next; next = waiting.shift()) {
    try {
      fresh.set(next.scenario, await stableTranscript(next.scenario));
    } catch (error) {
      console.error(`Refused ${next.title}\n  ${error instanceof Error ? error.message : error}`);
    }
  }
}

async function stableTranscript(scenario: Scenario): Promise<Transcript> {
  let disagreement: string | undefined;
  for (const quietMs of QUIET_MS) {
    const [first = [], ...others] = await Promise.all(Array.from({ length: RUNS }, () => playOnce(scenario, quietMs)));
    disagreement = others.map((other) => firstDisagreement(first, other)).find(Boolean);
    if (!disagreement) return first;
  }
  throw new Error(`its runs disagree:\n${disagreement}`);
}

function firstDisagreement(first: Transcript, second: Transcript): string | undefined {
  const pairs = first.map((entry, index) => [showTranscript([entry]), showTranscript(second.slice(index, index + 1))]);
  return pairs.find(([left, right]) => left !== right)?.join('\n');
}

async function playOnce(scenario: Scenario, quietMs: number): Promise<Transcript> {
  // A short name, so that no reply text is cut that would fit with the vhost `/`.
  const vhost = `s-${randomBytes(3).toString('hex')}`;
  await manageVhost('PUT', vhost);
  try {
    return await play(scenario, {
      url: new URL(`/${vhost}`, reference.url).href,
      ports: reference.ports,
      version,
      wait: sleep,
      quietMs,
    });
  } finally {
    await manageVhost('DELETE', vhost);
  }
}

async function manageVhost(method: 'PUT' | 'DELETE', vhost: string): Promise<void> {
  const { username, password } = new URL(reference.url);
  const login = Buffer.from(decodeURIComponent(`${username || 'guest'}:${password || 'guest'}`));
  const response = await fetch(new URL(`/api/vhosts/${vhost}`, reference.managementUrl), {
    method,
    headers: { authorization: `Basic ${login.toString('base64')}`, 'content-type': 'application/json' },
  });
  if (!response.ok) throw new Error(`${method} ${response.url}: ${response.status} ${await response.text()}`);
}

/** Scenarios that were not played, or whose result was refused, keep their old recording. */
function save(topic: string, scenarios: Scenario[]): void {
  if (!scenarios.some((scenario) => fresh.has(scenario))) return;
  const earlier = readRecordings(topic, version);
  const recordings = new Map<string, Transcript>();
  for (const scenario of scenarios) {
    const transcript = fresh.get(scenario) ?? earlier.get(scenario.name);
    if (transcript) recordings.set(scenario.name, transcript);
  }
  writeRecordings(topic, recordings, version);
}
