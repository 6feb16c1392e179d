// Adds a document's exchanges, queues and bindings to the draft of their vhost. What is left out gets a note.
import type { Kind } from '../../auth/rights.ts';
import { tableFromJson } from '../../message/json-values.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { isPermitted } from '../version/deprecations.ts';
import { isReserved, withoutLineBreaks } from '../vhost/names.ts';
import type { Document, Item } from './document.ts';
import type { DraftVhost } from './draft-vhost.ts';

type Notes = Set<string>;

export function planExchange(draft: DraftVhost, item: Item<'exchanges'>, { isPresent }: Document, notes: Notes): void {
  const { type, durable, internal, auto_delete: autoDelete } = item;
  const name = withoutLineBreaks(item.name);
  if (name === '' || draft.has('exchange', name) || leaveOutIfReserved('exchange', name, notes)) return;
  const definition = { name, type, durable, autoDelete, internal, arguments: tableFromJson(item.arguments) };
  draft.addExchange(definition, isPresent);
  if (!isPresent) draft.declarations.exchanges.push(definition);
}

export function planQueue(draft: DraftVhost, item: Item<'queues'>, { isPresent }: Document, notes: Notes): void {
  const { durable, auto_delete: autoDelete } = item;
  const name = withoutLineBreaks(item.name);
  if (draft.has('queue', name) || leaveOutIfReserved('queue', name, notes)) return;
  if (!durable && !isPermitted(draft.settings.version, 'transient_nonexcl_queues')) {
    // As in RabbitMQ, the queue is skipped, and a binding to it then fails the import.
    notes.add(`The queue '${name}' is left out: it is not durable, and transient_nonexcl_queues is not permitted`);
    return;
  }
  const definition = { name, durable, autoDelete, exclusive: false, arguments: tableFromJson(item.arguments) };
  draft.addQueue(definition, isPresent);
  if (!isPresent) draft.declarations.queues.push(definition);
}

export function planBinding(draft: DraftVhost, item: Item<'bindings'>, document: Document, notes: Notes): void {
  const { destination_type: destinationKind, routing_key: routingKey } = item;
  const [source, destination] = [withoutLineBreaks(item.source), withoutLineBreaks(item.destination)];
  if (!draft.has(destinationKind, destination) && leaveOutIfReserved(destinationKind, destination, notes)) return;
  if (source === '' && destinationKind === 'queue' && draft.has('queue', destination)) {
    // Every queue has this binding under its own name. RabbitMQ accepts any other key too, and routes nothing by it.
    if (routingKey !== destination)
      notes.add(`A binding of '${destination}' is left out: the default exchange routes by queue name only`);
    return;
  }
  const ends = destinationKind === 'exchange' ? [source, destination] : [source];
  const missing = document.rabbit_version && ends.find((name) => !draft.has('exchange', name));
  if (missing) {
    throw new InvalidInput(
      `there is no exchange '${missing}' in vhost '${draft.name}'. RabbitMQ's rabbitmqctl leaves internal exchanges ` +
        'out of its export, and its HTTP API does not',
    );
  }
  const binding = { source, destinationKind, destination, routingKey, arguments: tableFromJson(item.arguments) };
  draft.checkBinding(binding);
  draft.declarations.bindings.push(binding);
}

/** Returns whether the item is left out. */
function leaveOutIfReserved(kind: Kind, name: string, notes: Notes): boolean {
  const isUnusable = isReserved(name) || name === '';
  if (isUnusable) notes.add(`The ${kind} '${name}' is left out: only the broker may give such a name`);
  return isUnusable;
}
