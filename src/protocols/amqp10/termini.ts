// Finds or makes what a link's source or target names.
import { type Right, subjectOf } from '../../auth/rights.ts';
import type { Queue } from '../../core/queue/queue.ts';
import type { Session } from '../../core/session/session.ts';
import { isPermitted } from '../../core/version/deprecations.ts';
import { withoutLineBreaks } from '../../core/vhost/names.ts';
import { composite, type Fields } from '../../message/amqp10/composite.ts';
import { addressOfQueue } from '../../message/amqp10/convert.ts';
import { arrayOf } from '../../message/amqp10/encoder.ts';
import { amqp, mapOf, type Value } from '../../message/amqp10/value.ts';
import { EMPTY_TABLE, field, tableOf } from '../../message/field.ts';
import { type Address, isVersion2, parseTarget, parseVersion1, toQueue } from './addresses.ts';
import { linkError } from './errors.ts';
import { SenderSettles } from './frames.ts';
import type { Attach, LinkHost } from './link.ts';

const TEMPORARY_QUEUE = 'temporary-queue';
export const VOLATILE_QUEUE = 'rabbitmq:volatile-queue';

const OUTCOMES = ['accepted', 'rejected', 'released', 'modified'].map((name) => `amqp:${name}:list`);
const CLASSIC = tableOf({ 'x-queue-type': field.string('classic') });
/** Longer names of a container and a link are left out of a dynamic queue's name. */
const MAX_NAMES_BYTES = 150;

/** The positions of a terminus's fields. A target ends with its capabilities, where a source has its mode. */
const Terminus = { address: 0, durable: 1, expiry: 2, timeout: 3, dynamic: 4, filter: 7, outcomes: 9 };
const CAPABILITIES = { source: 10, target: 6 };

export interface Target {
  /** Undefined for the anonymous target. */
  readonly address: Address | undefined;
  readonly answer: Value;
  /** A queue that was made for the link, and ends with it. */
  readonly ownQueue?: Queue;
}

export interface Source {
  readonly queue: Queue;
  readonly ownQueue: Queue | undefined;
  answer(filters: Value): Value;
}

const isWaiting = (): boolean => true;
const refused = (cause: string): Error => linkError('invalid-field', `Attach refused: ${cause}`);

export const addressIn = (terminus: Fields | undefined): string | undefined => terminus?.text(Terminus.address);

export function wantsDirectReplies({ source, senderSettles }: Attach): boolean {
  if (!source?.boolean(Terminus.dynamic) || !source.symbols(CAPABILITIES.source).includes(VOLATILE_QUEUE)) return false;
  const endsWithLink = source.text(Terminus.expiry) === 'link-detach' && !source.number(Terminus.timeout);
  return (
    endsWithLink &&
    !source.number(Terminus.durable) &&
    addressIn(source) === undefined &&
    senderSettles === SenderSettles.always
  );
}

export function targetOf(attach: Attach, host: LinkHost): Target {
  const { session } = host;
  const { target } = attach;
  if (target?.name !== 'target') throw refused('it has no target');
  if (target.boolean(Terminus.dynamic)) {
    checkMayPublish(session, '');
    const queue = dynamicQueue('target', target, attach, host);
    const answer = composite('target', dynamicTerminus('target', queue.name, TEMPORARY_QUEUE));
    return { address: toQueue(queue.name), answer, ownQueue: queue };
  }
  const text = addressIn(target);
  const address = text === undefined ? undefined : parse(text, session);
  const { queue, declares } = address ?? {};
  if (queue !== undefined && !declares && !session.vhost.replies.isLive(queue)) session.vhost.anyQueue(queue);
  if (address) checkMayPublish(session, address.exchange);
  if (queue !== undefined && declares) ensureQueue(queue, target, session);
  return { address, answer: attach.fields.at(6) };
}

export function sourceOf(attach: Attach, host: LinkHost): Source {
  const { session } = host;
  const { source } = attach;
  if (source?.name !== 'source') throw refused('it has no source');
  const outcomes = outcomesOf(source);
  const isDynamic = source.boolean(Terminus.dynamic) === true;
  const address = isDynamic ? undefined : parse(addressIn(source) ?? '', session);
  const queue = address ? queueAt(address, source, host) : dynamicQueue('source', source, attach, host);
  const fields = isDynamic ? dynamicTerminus('source', queue.name, TEMPORARY_QUEUE) : source.values;
  return {
    queue,
    ownQueue: address?.queue === undefined ? queue : undefined,
    answer(filters) {
      const answered = Array.from({ length: CAPABILITIES.source + 1 }, (_, index) => fields[index] ?? null);
      answered.splice(Terminus.filter, 3, filters, composite('released'), outcomes);
      return composite('source', answered);
    },
  };
}

export function dynamicTerminus(
  kind: 'source' | 'target',
  queue: string,
  capability: string,
  durable = amqp.uint(0),
): Value[] {
  const move = amqp.symbol('move');
  const properties = mapOf('symbol', {
    'lifetime-policy': composite('delete-on-close'),
    'supported-dist-modes': arrayOf('symbol', [move]),
  });
  const shared = [amqp.string(addressOfQueue(queue)), durable, amqp.symbol('link-detach'), amqp.uint(0)];
  const ofSource = kind === 'source' ? [move, null, null, null] : [];
  return [...shared, amqp.boolean(true), properties, ...ofSource, arrayOf('symbol', [amqp.symbol(capability)])];
}

/** A missing permission ends the session, and an internal exchange only the link. */
export function checkMayPublish({ vhost, access }: Session, exchange: string): void {
  access.check('write', 'exchange', exchange);
  if (!vhost.exchange(exchange).definition.internal) return;
  const subject = subjectOf('exchange', exchange, vhost.name);
  throw linkError('unauthorized-access', `forbidden to publish to internal ${subject}`);
}

function parse(text: string, { vhost }: Session): Address {
  if (!isVersion2(text) && !isPermitted(vhost.version, 'amqp_address_v1'))
    throw refused(
      `'${text}' is an address of version 1, which needs deprecated_features.permit.amqp_address_v1 = true`,
    );
  const address = isVersion2(text) ? parseTarget(text) : parseVersion1(text);
  if (!address) throw refused(`bad address '${text}'`);
  return address;
}

function outcomesOf(source: Fields): Value {
  const unknown = source.symbols(Terminus.outcomes).filter((name) => !OUTCOMES.includes(name));
  if (unknown.length > 0) throw linkError('not-implemented', `Outcomes not supported: ${unknown.join(', ')}`);
  return source.at(Terminus.outcomes) ?? arrayOf('symbol', OUTCOMES.map(amqp.symbol));
}

function queueAt(address: Address, source: Fields, host: LinkHost): Queue {
  const { session } = host;
  const { exchange, routingKey = '', queue } = address;
  if (queue !== undefined) {
    if (address.declares) ensureQueue(queue, source, session);
    // RabbitMQ says that a queue is missing before it asks for the permission.
    return session.vhost.anyQueue(queue);
  }
  if (exchange === '' || isVersion2(addressIn(source) ?? '')) throw refused(`bad address '${addressIn(source)}'`);
  const { type } = session.vhost.exchange(exchange).definition;
  // All rights are checked before the queue is made, because a wait for a login back end repeats the attach.
  session.access.check('read', 'exchange', exchange);
  if (type === 'topic') session.access.checkTopic('read', exchange, routingKey);
  const own = ownQueue('amq.gen-', ['write', 'read'], host);
  const binding = { source: exchange, destinationKind: 'queue', destination: own.name, routingKey } as const;
  try {
    session.declaring.bind({ ...binding, arguments: EMPTY_TABLE }, { isWaiting });
  } catch (thrown) {
    session.declaring.deleteOwnQueue(own);
    throw thrown;
  }
  return own;
}

function ensureQueue(name: string, terminus: Fields, { vhost, access, declaring }: Session): void {
  access.check('configure', 'queue', name);
  if (vhost.queues.has(name)) return;
  const durable = Boolean(terminus.number(Terminus.durable));
  declaring.declareQueue({ name, durable, exclusive: false, autoDelete: false, arguments: CLASSIC }, { isWaiting });
}

function dynamicQueue(kind: 'source' | 'target', terminus: Fields, attach: Attach, host: LinkHost): Queue {
  if (addressIn(terminus) !== undefined || !terminus.symbols(CAPABILITIES[kind]).includes(TEMPORARY_QUEUE))
    throw linkError('not-implemented', `Dynamic ${kind} not supported without the capability ${TEMPORARY_QUEUE}`);
  const names = `${host.connection.handshake.containerId}-${attach.name}`;
  const prefix = Buffer.byteLength(names) <= MAX_NAMES_BYTES ? `amq.dyn-${names}-` : 'amq.dyn.gen-';
  return ownQueue(withoutLineBreaks(prefix), kind === 'source' ? ['read'] : [], host);
}

/** Declares an exclusive queue for one link, if the client has the rights that it will need on that. */
function ownQueue(namePrefix: string, rights: readonly Right[], { session, channel }: LinkHost): Queue {
  const name = session.vhost.rules.nextName(channel, namePrefix);
  for (const right of rights) session.access.check(right, 'queue', name);
  const definition = { name: '', durable: false, exclusive: true, autoDelete: false, arguments: CLASSIC };
  session.declaring.declareQueue(definition, { isWaiting, channel });
  return session.vhost.anyQueue(name);
}
