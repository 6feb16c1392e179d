// RabbitMQ's built-in interceptors, which note on each published message when and where it arrived.
import { type Field, field } from '../../message/field.ts';
import { type Message, propertiesOf, withProperties } from '../../message/message.ts';

/** `fill` keeps a value that the publisher gave. */
type Mode = 'overwrite' | 'fill' | undefined;

export interface Interceptors {
  readonly timestamp: Mode;
  readonly routingNode: Mode;
}

export function intercepted(message: Message, { timestamp, routingNode }: Interceptors, nodeName: string): Message {
  const properties = propertiesOf(message);
  const headers = new Map(properties.headers);
  const nowMs = Math.floor(message.arrivedAtMs);
  setHeader(headers, 'timestamp_in_ms', field.long(nowMs), timestamp);
  setHeader(headers, 'x-routed-by', field.string(nodeName), routingNode);
  if (!applies(timestamp, properties.timestamp)) return withProperties(message, { ...properties, headers });
  return withProperties(message, { ...properties, headers, timestamp: BigInt(Math.floor(nowMs / 1000)) });
}

function setHeader(headers: Map<string, Field>, name: string, value: Field, mode: Mode): void {
  if (applies(mode, headers.get(name))) headers.set(name, value);
}

const applies = (mode: Mode, given: unknown): boolean =>
  mode === 'overwrite' || (mode === 'fill' && given === undefined);
