// A program is plain data, and any subsequence of its steps is a program too, which is what shrinking relies on.

import type { Properties } from '../../src/message/generated/properties.ts';
import type { MethodName, MethodOf } from '../../src/protocols/amqp091/codec/generated/protocol.ts';
import { type Fields, method } from '../wire-client.ts';

/** A connection's letter and a channel's number, such as `b2`. Both are opened when a step needs them. */
export type ChannelId = `${string}${number}`;

export interface Call {
  kind: 'call';
  on: ChannelId;
  method: MethodOf<MethodName>;
}

export interface Publish {
  kind: 'publish';
  on: ChannelId;
  method: MethodOf<'basic.publish'>;
  properties: Properties;
  body: string;
}

/** Settles one of the deliveries that are unacknowledged when the step is reached, on whichever channel holds it. */
export interface Settle {
  kind: 'settle';
  method: MethodOf<'basic.ack' | 'basic.nack' | 'basic.reject'>;
  /** An index into those deliveries, oldest first, that wraps around; -1 is the newest. */
  pick: number;
}

export type Step = Call | Publish | Settle;

/** Marks a name that must be unique to a run. It is replaced by the run's prefix. */
export const OWN = '@';
/** Marks the placeholder for a queue name or consumer tag that the broker is to choose. */
export const SERVER_NAMED = '@auto';
/** The placeholder for the user in the broker's URL. */
export const LOGIN = '@login';

export function call<Name extends MethodName>(on: ChannelId, name: Name, fields: Fields<Name> = {}): Call {
  return { kind: 'call', on, method: method(name, fields) };
}

export function publish(
  on: ChannelId,
  fields: Fields<'basic.publish'>,
  body: string,
  properties: Properties = {},
): Publish {
  return { kind: 'publish', on, method: method('basic.publish', fields), properties, body };
}

export function settle<Name extends Settle['method']['name']>(
  name: Name,
  pick: number,
  fields: Fields<Name> = {},
): Settle {
  return { kind: 'settle', method: method(name, fields), pick };
}

export const connectionOf = (id: ChannelId): string => id.charAt(0);
export const numberOf = (id: ChannelId): number => Number(id.slice(1));
