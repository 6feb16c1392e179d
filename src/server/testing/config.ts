// Reads production's rabbitmq.conf for a test broker, which has its own ports and none of production's files.

import { InvalidInput } from '../../runtime/invalid-input.ts';
import { isLoopback } from '../../runtime/listening.ts';
import { OPTIONAL_PROTOCOLS } from '../../runtime/protocols.ts';
import type { Warning } from '../../runtime/warning.ts';
import { configuredOptionsOf, DEFINITIONS_KEYS } from '../config/broker-options.ts';
import { readConfFiles } from '../config/conf-file.ts';
import { checkDefaultPassword } from '../config/default-password.ts';
import { findConfigFiles } from '../config/files.ts';
import { isAmong } from '../config/key-table.ts';
import { type Entry, Layers } from '../config/layers.ts';
import { protocolsIn } from '../config/protocols.ts';
import { checkUnusedKeys } from '../config/unused-keys.ts';
import { flag } from '../config/values.ts';
import type { LaunchOptions } from '../launch.ts';
import type { TestBrokerOptions } from './types.ts';

/** Listeners, paths, and what only the command has. Each stands for the keys under it too. */
const LEFT_OUT = `
  listeners ssl_options tcp_listen_options management.tcp management.ssl management.listener prometheus.tcp prometheus.ssl
  load_definitions management.load_definitions definitions log
  leveret.host leveret.default_host leveret.amqp_host leveret.port leveret.http_port leveret.advertise
  leveret.data_dir leveret.memory leveret.store leveret.dev leveret.clock leveret.remote_links
  mqtt.listeners web_mqtt.tcp web_mqtt.ssl leveret.mqtt_port leveret.web_mqtt_port
  stomp.listeners web_stomp.tcp web_stomp.ssl web_stomp.port leveret.stomp_port leveret.web_stomp_port
`;

const isLeftOut = (key: string): boolean => isAmong(LEFT_OUT, key);

export async function readConfig(
  path: string,
  given: TestBrokerOptions,
): Promise<{ options: LaunchOptions; warnings: Warning[] }> {
  const { host, vhosts = [], definitions, logger } = given;
  // Variables fill in `$(NAME)`, but set nothing by themselves, as for any embedded broker.
  const files = await findConfigFiles(path, {});
  const { entries, leftOut, notes } = await readConfFiles(files.paths, process.env, isLeftOut);
  checkReachOf(host, leftOut);
  const layers = new Layers([...files.pluginEntries, ...entries]);
  const configured = configuredOptionsOf(layers);
  const refusesWebSocket = layers.get('leveret.websocket', flag) === false;
  const portOptions = protocolsIn(layers, leftOut).map((protocol) => OPTIONAL_PROTOCOLS[protocol].option);
  const ports = Object.fromEntries(portOptions.map((option) => [option, given[option] ?? 0]));
  const notesOnPassword = await checkDefaultPassword(layers, definitions);
  for (const note of [...files.notes, ...notes, ...notesOnPassword, ...checkUnusedKeys(layers)]) {
    logger?.warn({ note }, 'Configuration read, with a note');
  }
  return {
    options: { ...configured, ...ports, vhosts: [...(configured.vhosts ?? []), ...vhosts], refusesWebSocket },
    warnings: definitions === undefined ? missingDefinitions(leftOut) : [],
  };
}

/** A listener's address and its certificates keep clients out, so they are left out only for a broker on loopback. */
function checkReachOf(host: string | undefined, leftOut: Entry[]): void {
  if (host === undefined || host === 'localhost' || isLoopback(host)) return;
  const guard = leftOut.find(({ key, value }) => /ssl|\.ip$|\.ifaddr$|host$/.test(key) || isAddress(key, value));
  if (!guard) return;
  throw new InvalidInput(
    `${guard.place}: a test broker leaves out ${guard.key}, so it must stay on loopback. Remove the option 'host'`,
  );
}

const isAddress = (key: string, value: string): boolean => key.includes('listeners.') && value.includes(':');

function missingDefinitions(leftOut: Entry[]): Warning[] {
  const named = leftOut.findLast(({ key }) => [...DEFINITIONS_KEYS, 'definitions.https.url'].includes(key));
  if (!named) return [];
  const message = `${named.place}: a test broker does not read the path in ${named.key}. Give the option 'definitions'`;
  return [{ topic: 'config', message }];
}
