import type { FieldTable } from '../../message/field.ts';
import { exactTableOf } from '../../message/plain.ts';
import type { BindingDefinition, ExchangeDefinition } from '../../storage/catalog/definitions.ts';
import type { Queue } from '../queue/queue.ts';
import type { Events } from './events.ts';

/** Emits the events of one vhost's queues, exchanges and bindings, with RabbitMQ's names and fields. */
export class TopologyEvents {
  constructor(
    private readonly events: Events,
    private readonly vhost: string,
  ) {}

  queueCreated({ name, type, definition }: Queue): void {
    const { durable, exclusive, autoDelete: auto_delete } = definition;
    this.emit('queue.created', { name, durable, auto_delete, exclusive, type: type.label }, definition.arguments);
  }

  exchangeCreated({ name, type, durable, internal, autoDelete, arguments: given }: ExchangeDefinition): void {
    this.emit('exchange.created', { name, type, durable, auto_delete: autoDelete, internal }, given);
  }

  deleted(kind: 'queue' | 'exchange', name: string): void {
    this.events.emit(`${kind}.deleted`, { name, vhost: this.vhost });
  }

  binding(change: 'created' | 'deleted', binding: BindingDefinition): void {
    const source = { source_kind: 'exchange', source_name: binding.source };
    const destination = { destination_kind: binding.destinationKind, destination_name: binding.destination };
    this.emit(`binding.${change}`, { ...source, ...destination, routing_key: binding.routingKey }, binding.arguments);
  }

  private emit(name: string, fields: object, given: FieldTable): void {
    this.events.emit(name, { ...fields, vhost: this.vhost, arguments: exactTableOf(given) });
  }
}
