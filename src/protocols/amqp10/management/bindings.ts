import { createHash } from 'node:crypto';
import type { Pending } from '../../../core/queue/delivery-loop.ts';
import { mapOfTable, quoted } from '../../../message/amqp10/convert.ts';
import { encodeValue } from '../../../message/amqp10/encoder.ts';
import { amqp, mapOf, type Value } from '../../../message/amqp10/value.ts';
import { EMPTY_TABLE, type FieldTable } from '../../../message/field.ts';
import { fitsShortString, MAX_SHORTSTR_BYTES } from '../../../message/text.ts';
import type { BindingDefinition } from '../../../storage/catalog/definitions.ts';
import {
  bodyOf,
  checkedName,
  decodedSegment,
  exchangeName,
  type Request,
  StatusError,
  withoutContent,
} from './request.ts';

const LOCATION = /^src=([\w.~%-]+);dst([eq])=([\w.~%-]+);key=([\w.~%-]*);args=([\w-]*)$/;

/** A binding without its arguments. */
type Ends = Omit<BindingDefinition, 'arguments'>;

export function bind(request: Request): Pending {
  const text = undefined as string | undefined;
  const defaults = { source: text, destination_queue: text, destination_exchange: text, binding_key: '' };
  const given = bodyOf(request, 'binding field', { ...defaults, arguments: EMPTY_TABLE });
  const ends = checked(endsOf(given.source, given.destination_queue, given.destination_exchange, given.binding_key));
  return request.host.session.declaring.bind({ ...ends, arguments: given.arguments }, withoutContent(request));
}

export function unbind(request: Request, segment: string): Pending {
  const match = LOCATION.exec(segment);
  if (!match) throw new StatusError(400, `bad binding path segment '${segment}'`);
  const [source, kind, destination, key = '', hash] = match.slice(1).map(decodedSegment);
  const ends = checked(endsOf(source, kind === 'q' ? destination : undefined, destination, key));
  const found = bindingsBetween(request, ends).find((binding) => hashOf(binding.arguments) === hash);
  const { declaring } = request.host.session;
  if (found || hash === '')
    return declaring.unbind(found ?? { ...ends, arguments: EMPTY_TABLE }, withoutContent(request));
  return void request.respond(204);
}

export function listBindings(request: Request, search: string): Pending {
  const query = Object.fromEntries(new URLSearchParams(search));
  const ends = endsOf(query.src, query.dstq, query.dste, query.key ?? '');
  request.host.session.declaring.checkMayLookUp('exchange', ends.source);
  return void request.respond(200, amqp.list(bindingsBetween(request, ends).map(describe)));
}

function endsOf(
  source: string | undefined,
  queue: string | undefined,
  exchange: string | undefined,
  routingKey: string,
): Ends {
  const destination = queue ?? exchange;
  if (source === undefined || destination === undefined)
    throw new StatusError(400, 'a binding needs a source, and a queue or an exchange as its destination');
  return { source, destinationKind: queue === undefined ? 'exchange' : 'queue', destination, routingKey };
}

function checked(ends: Ends): Ends {
  exchangeName(ends.source);
  (ends.destinationKind === 'queue' ? checkedName : exchangeName)(ends.destination);
  if (!fitsShortString(ends.routingKey))
    throw new StatusError(400, `a binding key may have ${MAX_SHORTSTR_BYTES} bytes`);
  return ends;
}

function bindingsBetween({ host }: Request, ends: Ends): BindingDefinition[] {
  const { exchanges, queues, bindings } = host.session.vhost;
  const from = exchanges.get(ends.source);
  const to = (ends.destinationKind === 'queue' ? queues : exchanges).get(ends.destination);
  const between = from && to ? bindings.list({ from, to }) : [];
  host.session.flow.spend(between.length);
  return between.filter(({ routingKey }) => routingKey === ends.routingKey);
}

function describe({ source, destinationKind, destination, routingKey, arguments: given }: BindingDefinition): Value {
  const location = `src=${quoted(source)};dst${destinationKind[0]}=${quoted(destination)};key=${quoted(routingKey)}`;
  return mapOf('string', {
    source: amqp.string(source),
    [`destination_${destinationKind}`]: amqp.string(destination),
    binding_key: amqp.string(routingKey),
    arguments: mapOfTable('string', given),
    location: amqp.string(`/bindings/${location};args=${hashOf(given)}`),
  });
}

/** Tells apart the bindings that differ only in their arguments. Clients get it from a listing. */
function hashOf(given: FieldTable): string {
  if (given.size === 0) return '';
  return createHash('sha256')
    .update(encodeValue(mapOfTable('string', given)))
    .digest('base64url')
    .slice(0, 16);
}
