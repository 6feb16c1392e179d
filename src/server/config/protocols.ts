// Which of the optional protocols a configuration switches on, and what it says of their WebSocket ports.
import type { WebSocketPort } from '../../management/websocket.ts';
import {
  isOverWebSocket,
  OPTIONAL_PROTOCOL_NAMES,
  OPTIONAL_PROTOCOLS,
  type OptionalProtocol,
  switchOf,
} from '../../runtime/protocols.ts';
import { type Entry, type Layers, withoutUndefined } from './layers.ts';
import { flag, limit, urlPath } from './values.ts';

/**
 * A protocol is on if its plugin is enabled or any of its keys is set. As in RabbitMQ, its WebSocket form also switches
 * on the plain one. `leftOut` are entries that `layers` was not given.
 */
export function protocolsIn(layers: Layers, leftOut: readonly Entry[] = []): OptionalProtocol[] {
  const hasKeys = (prefix: string): boolean => {
    const given = layers.namesUnder(prefix).flatMap((name) => layers.latestOf([`${prefix}.${name}`]) ?? []);
    const own = [...given, ...leftOut.filter(({ key }) => key.startsWith(`${prefix}.`))];
    // An Erlang file may hold the settings of a plugin that is off.
    return own.some(({ erlang }) => !erlang);
  };
  const isAsked = (protocol: OptionalProtocol): boolean | undefined =>
    layers.get(switchOf(protocol), flag) ?? (hasKeys(OPTIONAL_PROTOCOLS[protocol].keys) || undefined);
  return OPTIONAL_PROTOCOL_NAMES.filter(
    (protocol) => isAsked(protocol) ?? isAsked(`web-${OPTIONAL_PROTOCOLS[protocol].adapter}`),
  );
}

export function webSocketPortsOf(layers: Layers): Partial<Record<OptionalProtocol, Partial<WebSocketPort>>> {
  const settingsOf = (prefix: string): Partial<WebSocketPort> =>
    withoutUndefined<WebSocketPort>({
      path: layers.get(`${prefix}.ws_path`, urlPath),
      maxConnections: layers.get(`${prefix}.max_connections`, limit),
    });
  return Object.fromEntries(
    OPTIONAL_PROTOCOL_NAMES.filter(isOverWebSocket).map((name) => [name, settingsOf(OPTIONAL_PROTOCOLS[name].keys)]),
  );
}
