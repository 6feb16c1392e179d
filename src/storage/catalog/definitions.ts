import type { FieldTable } from '../../message/field.ts';
import type { Reader } from '../../message/reader.ts';
import { readTable, writeTable } from '../../message/table.ts';
import type { StorageContext } from '../journal/storage-context.ts';

export interface ExchangeDefinition {
  readonly name: string;
  readonly type: string;
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly internal: boolean;
  readonly arguments: FieldTable;
}

export interface QueueDefinition {
  readonly name: string;
  readonly durable: boolean;
  readonly exclusive: boolean;
  readonly autoDelete: boolean;
  readonly arguments: FieldTable;
}

export interface BindingDefinition {
  readonly source: string;
  readonly destinationKind: 'queue' | 'exchange';
  readonly destination: string;
  readonly routingKey: string;
  readonly arguments: FieldTable;
}

/** How far a series of imports into a queue has come. */
export interface ImportCheckpoint {
  /** Counts the checkpoints that the queue has had. */
  readonly revision: number;
  /** How many messages were stored together with this checkpoint. */
  readonly imported: number;
  /** The importer's own text. */
  readonly note: string;
}

export type Stored<Definition> = Definition & { readonly id: number };

export interface StoredTopology {
  readonly exchanges: Stored<ExchangeDefinition>[];
  readonly queues: Stored<QueueDefinition>[];
  /** In order of creation. */
  readonly bindings: Stored<BindingDefinition>[];
}

const readFlag = (reader: Reader): boolean => reader.octet() !== 0;

/** A vhost's durable exchanges, queues and bindings. */
export class Definitions {
  /** The ids of the durable queues, by name. */
  private readonly queueIds = new Map<string, number>();
  private readonly checkpoints = new Map<string, ImportCheckpoint>();

  constructor(private readonly storage: StorageContext) {}

  async load(): Promise<StoredTopology> {
    const { keys, recordReader } = this.storage;
    this.queueIds.clear();
    this.checkpoints.clear();
    const [exchanges, queues, bindings] = await Promise.all([
      recordReader.all(keys.area('exchanges'), readExchange),
      recordReader.all(keys.area('queues'), (reader) => this.loadQueue(reader)),
      recordReader.all(keys.area('bindings'), readBinding),
    ]);
    return { exchanges, queues, bindings };
  }

  putExchange(id: number, exchange: ExchangeDefinition): void {
    this.storage.journal.put(this.storage.keys.named('exchanges', exchange.name), (writer) => {
      writer.longlong(id);
      writer.shortstr(exchange.name);
      writer.shortstr(exchange.type);
      writer.octet(Number(exchange.autoDelete));
      writer.octet(Number(exchange.internal));
      writeTable(writer, exchange.arguments);
    });
  }

  putQueue(id: number, queue: QueueDefinition, checkpoint?: ImportCheckpoint): void {
    this.queueIds.set(queue.name, id);
    this.storage.journal.put(this.storage.keys.named('queues', queue.name), (writer) => {
      writer.longlong(id);
      writer.shortstr(queue.name);
      writer.octet(Number(queue.autoDelete));
      writeTable(writer, queue.arguments);
      if (!checkpoint) return;
      writer.longlong(checkpoint.revision);
      writer.long(checkpoint.imported);
      writer.longstr(checkpoint.note);
    });
  }

  checkpointOf(queue: string): ImportCheckpoint | undefined {
    return this.checkpoints.get(queue);
  }

  /** A checkpoint is part of its queue's record, so it shares a batch with the messages and is deleted with the queue. */
  putCheckpoint(queue: QueueDefinition, checkpoint: ImportCheckpoint): void {
    const id = this.queueIds.get(queue.name);
    this.checkpoints.set(queue.name, checkpoint);
    if (id !== undefined) this.putQueue(id, queue, checkpoint);
  }

  /** Returns the binding's id. */
  putBinding(binding: BindingDefinition): number {
    const id = this.storage.newId();
    this.storage.journal.put(this.storage.keys.numbered('bindings', id), (writer) => {
      writer.longlong(id);
      writer.shortstr(binding.source);
      writer.octet(Number(binding.destinationKind === 'exchange'));
      writer.shortstr(binding.destination);
      writer.shortstr(binding.routingKey);
      writeTable(writer, binding.arguments);
    });
    return id;
  }

  deleteExchange(name: string): void {
    this.storage.journal.delete(this.storage.keys.named('exchanges', name));
  }

  /** A transient queue has no record, but may have a checkpoint. */
  deleteQueue(name: string): void {
    this.checkpoints.delete(name);
    if (this.queueIds.delete(name)) this.storage.journal.delete(this.storage.keys.named('queues', name));
  }

  deleteBinding(id: number): void {
    this.storage.journal.delete(this.storage.keys.numbered('bindings', id));
  }

  private loadQueue(reader: Reader): Stored<QueueDefinition> {
    const queue = readQueue(reader);
    this.queueIds.set(queue.name, queue.id);
    if (reader.remaining > 0)
      this.checkpoints.set(queue.name, {
        revision: reader.longlong(),
        imported: reader.long(),
        note: reader.longstr(),
      });
    return queue;
  }
}

function readExchange(reader: Reader): Stored<ExchangeDefinition> {
  return {
    id: reader.longlong(),
    name: reader.shortstr(),
    type: reader.shortstr(),
    durable: true,
    autoDelete: readFlag(reader),
    internal: readFlag(reader),
    arguments: readTable(reader),
  };
}

function readQueue(reader: Reader): Stored<QueueDefinition> {
  return {
    id: reader.longlong(),
    name: reader.shortstr(),
    durable: true,
    exclusive: false,
    autoDelete: readFlag(reader),
    arguments: readTable(reader),
  };
}

function readBinding(reader: Reader): Stored<BindingDefinition> {
  return {
    id: reader.longlong(),
    source: reader.shortstr(),
    destinationKind: readFlag(reader) ? 'exchange' : 'queue',
    destination: reader.shortstr(),
    routingKey: reader.shortstr(),
    arguments: readTable(reader),
  };
}
