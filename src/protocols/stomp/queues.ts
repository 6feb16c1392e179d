import { createHash } from 'node:crypto';
import { untilDecided } from '../../auth/undecided.ts';
import type { Pending } from '../../core/queue/delivery-loop.ts';
import type { Queue } from '../../core/queue/queue.ts';
import type { Requester } from '../../core/session/adapter.ts';
import type { Channel } from '../../core/session/channel.ts';
import type { Session } from '../../core/session/session.ts';
import { isPermitted } from '../../core/version/deprecations.ts';
import { generatedName, withoutLineBreaks } from '../../core/vhost/names.ts';
import { EMPTY_TABLE } from '../../message/field.ts';
import { encodeText } from '../../message/text.ts';
import type { QueueDefinition } from '../../storage/catalog/definitions.ts';
import type { Destination } from './destination.ts';
import type { Headers } from './frame-parser.ts';
import { asksForDurable, flagOf, queueArgumentsOf, shortTextOf } from './headers.ts';

const SUBSCRIPTION_PREFIX = 'stomp-subscription-';
const ALWAYS = { ifUnused: false, ifEmpty: false };

/** Declares and deletes the queues behind one client's destinations. */
export class Queues {
  /** The queues behind `/queue` that this client has declared. One that is deleted is declared again. */
  private readonly declared = new WeakSet<Queue>();
  /** It has no `reply`, so an operation does not wait for the store. */
  private readonly requester: Requester<unknown>;

  constructor(
    private readonly session: Session,
    private readonly channel: Channel,
  ) {
    this.requester = { channel, isWaiting: () => channel.isOpen };
  }

  ensureNamed(given: string, headers: Headers): Pending {
    const { vhost, declaring } = this.session;
    const known = vhost.queues.get(given);
    if (known && this.declared.has(known)) return undefined;
    const durable = durableIn(headers) ?? true;
    const definition = definitionOf(given, headers, { durable, exclusive: !durable, autoDelete: !durable });
    return declaring.declareQueue(definition, this.requester, (name) => {
      // A direct reply address can be declared too, and is no queue.
      const queue = vhost.queues.get(name);
      if (queue) this.declared.add(queue);
    });
  }

  /** Returns its name. */
  declareTemporary(): string {
    let named = '';
    const definition = { name: '', durable: false, exclusive: true, autoDelete: true, arguments: EMPTY_TABLE };
    // A new queue has nothing to read, so this cannot wait.
    void this.session.declaring.declareQueue(definition, this.requester, (name) => {
      named = name;
    });
    return named;
  }

  /** Makes a destination's queue ready and stored, and then calls `consume`. If any of that fails, no new queue is left. */
  async withSource(destination: Destination, headers: Headers, consume: (queue: string) => void): Promise<void> {
    const { kind, exchange, routingKey } = destination;
    const { vhost, declaring, access } = this.session;
    if (kind !== 'topic' && kind !== 'exchange') {
      if (kind === 'queue') await this.whileOpen(() => this.ensureNamed(routingKey, headers));
      if (kind === 'queue') await this.untilStored(withoutLineBreaks(routingKey));
      return this.whileOpen(() => consume(routingKey));
    }
    const name = subscriptionQueueOf(destination, headers);
    const durable = durableIn(headers) ?? false;
    const exclusive = kind === 'exchange' || !(durable || isPermitted(vhost.version, 'transient_nonexcl_queues'));
    const definition = definitionOf(name, headers, { durable, exclusive, autoDelete: true });
    const binding = {
      source: exchange,
      destinationKind: 'queue',
      destination: name,
      routingKey,
      arguments: EMPTY_TABLE,
    } as const;
    let made: Queue | undefined;
    let isConsumed = false;
    if (kind === 'topic') await this.whileOpen(() => access.checkTopic('read', exchange, routingKey));
    try {
      await this.whileOpen(() => {
        const isNew = !vhost.queues.has(name);
        return declaring.declareQueue(definition, this.requester, () => {
          if (isNew) made = vhost.queues.get(name);
        });
      });
      await this.whileOpen(() => declaring.bind(binding, this.requester));
      await this.untilStored(name);
      await this.whileOpen(() => {
        consume(name);
        isConsumed = true;
      });
    } finally {
      const isLeft = made && !isConsumed && vhost.isOpen && vhost.queues.get(name) === made;
      if (isLeft && made?.consumerCount === 0) vhost.rules.deleteQueue(made, ALWAYS);
    }
  }

  deleteDurable(destination: Destination, headers: Headers, reply: () => void): Promise<void> {
    const name = subscriptionQueueOf(destination, headers);
    return this.whileOpen(() => this.session.declaring.deleteQueue(name, ALWAYS, { ...this.requester, reply }));
  }

  private untilStored(name: string): Pending {
    const { queues, journal } = this.session.vhost;
    return queues.get(name)?.definition.durable && !journal.isSynced(journal.ticket) ? journal.synced() : undefined;
  }

  private async whileOpen(operation: () => unknown): Promise<void> {
    await untilDecided(() => (this.channel.isOpen ? operation() : undefined));
  }
}

const durableIn = (headers: Headers): boolean | undefined =>
  flagOf(headers.get('durable')) ?? flagOf(headers.get('persistent'));

function definitionOf(
  name: string,
  headers: Headers,
  defaults: Omit<QueueDefinition, 'name' | 'arguments'>,
): QueueDefinition {
  return {
    name,
    durable: defaults.durable,
    exclusive: flagOf(headers.get('exclusive')) ?? defaults.exclusive,
    autoDelete: flagOf(headers.get('auto-delete')) ?? defaults.autoDelete,
    arguments: queueArgumentsOf(headers),
  };
}

/** A durable subscription's queue has the name that RabbitMQ gives it, so that it is found after a migration. */
function subscriptionQueueOf({ routingKey }: Destination, headers: Headers): string {
  const named = withoutLineBreaks(headers.get('x-queue-name') ?? '');
  if (named) return shortTextOf('x-queue-name', named);
  if (!asksForDurable(headers)) return generatedName(SUBSCRIPTION_PREFIX);
  const pair = [Buffer.from([131, 104, 2]), erlangString(routingKey), erlangString(headers.get('id') ?? '')];
  return SUBSCRIPTION_PREFIX + createHash('md5').update(Buffer.concat(pair)).digest('base64url');
}

/** A list of bytes, in Erlang's external term format. */
function erlangString(text: string): Buffer {
  const bytes = encodeText(text);
  return Buffer.from(text === '' ? [106] : [107, bytes.length >> 8, bytes.length, ...bytes]);
}
