import type { LinkParameter } from '../../core/broker/link-parameters.ts';
import { bodyOf } from '../../message/message.ts';
import { CoalescedJob } from '../../runtime/one-at-a-time.ts';
import type { Attempt } from '../attempt.ts';
import { Delivery } from '../delivery.ts';
import type { End, EndConsumer, LinkMessage } from '../ends/end.ts';
import type { ForwardSource } from '../forwarder.ts';
import { type ShovelDefinition, sourceKeyOf } from './definition.ts';

/** Half of the default delivery limit. A remote queue does not tell its own. */
const MIN_RETURNS = 10;
/** The copy is a record of the catalog, which every node keeps in memory. */
const MAX_COPY_BYTES = 1024 * 1024;
/** No delivery has this tag. */
const COPY_TAG = 0;

interface Stored {
  readonly source: string;
  /** Its bytes are in Base64. */
  readonly copy?: Omit<LinkMessage, 'bytes' | 'sections' | 'mqtt'> & { readonly bytes: string };
}

/** A consumer that is started once the destination has taken the copy. */
interface Waiting {
  readonly consumer: EndConsumer;
  readonly copy: LinkMessage;
}

/**
 * Keeps restarts from using up a remote quorum queue's delivery limit. While a shovel holds a message that has come back
 * often, a copy is stored. The next attempt forwards that copy first, and consumes only once the destination has taken it.
 */
export class ReturnGuard implements ForwardSource {
  readonly countsReturns = true;
  private readonly sourceKey: string;
  /** The held messages that have come back often, by tag. */
  private readonly atRisk = new Map<number, LinkMessage>();
  private waiting: Waiting | undefined = undefined;
  private readonly saving: CoalescedJob;

  constructor(
    private readonly attempt: Attempt,
    private readonly parameter: LinkParameter,
    definition: ShovelDefinition,
    private readonly source: ForwardSource & Pick<End, 'consume'>,
  ) {
    this.sourceKey = sourceKeyOf(definition);
    this.saving = new CoalescedJob(attempt.broker.logger, () => this.save().catch((error) => attempt.fail(error)));
  }

  async consume(consumer: EndConsumer): Promise<void> {
    const { source, copy } = (this.attempt.broker.linkParameters.positionOf(this.parameter) ?? {}) as Partial<Stored>;
    if (!copy || source !== this.sourceKey) return this.source.consume(consumer);
    this.waiting = { consumer, copy: { ...copy, bytes: Buffer.from(copy.bytes, 'base64') } };
    consumer.onMessage(this.waiting.copy, COPY_TAG, false);
  }

  noteAtRisk(message: LinkMessage, tag: number, returns: number): void {
    if (returns < MIN_RETURNS || message.bytes.length > MAX_COPY_BYTES) return;
    this.atRisk.set(tag, message);
    if (this.atRisk.size === 1) this.saving.request();
  }

  setPaused(isPaused: boolean): void {
    this.source.setPaused(isPaused);
  }

  acknowledge(tag: number, multiple: boolean): void {
    const { atRisk, attempt, waiting } = this;
    if (waiting) {
      this.waiting = undefined;
      this.saving.request();
      if (!attempt.isOver) this.consumeAfter(waiting).catch((error) => attempt.fail(error));
      return;
    }
    this.source.acknowledge(tag, multiple);
    if (atRisk.size === 0) return;
    const [copiedTag] = atRisk.keys();
    atRisk.delete(tag);
    for (const earlier of multiple ? atRisk.keys() : []) {
      if (earlier > tag) break;
      atRisk.delete(earlier);
    }
    if (!atRisk.has(copiedTag as number)) this.saving.request();
  }

  /** The copy stands for one message with the same content, which is therefore only acknowledged. */
  private consumeAfter({ consumer, copy }: Waiting): Promise<void> {
    let isOriginalDue = true;
    const onMessage: EndConsumer['onMessage'] = (message, tag, redelivered) => {
      if (!(isOriginalDue && redelivered && areAlike(message, copy)))
        return consumer.onMessage(message, tag, redelivered);
      isOriginalDue = false;
      this.source.acknowledge(tag, false);
    };
    return this.source.consume({ ...consumer, onMessage });
  }

  private save(): Promise<void> {
    const { attempt, parameter, sourceKey: source } = this;
    return attempt.changeCatalog(async () => {
      const [message] = this.atRisk.values();
      const stored: Stored | undefined = message && { source, copy: copyOf(message) };
      attempt.broker.linkParameters.setPosition(parameter, stored);
    });
  }
}

function copyOf({ exchange, routingKey, bytes, bodyOffset }: LinkMessage): NonNullable<Stored['copy']> {
  return { exchange, routingKey, bodyOffset, bytes: bytes.toString('base64') };
}

const fingerprintOf = (message: LinkMessage): string => new Delivery(message, 0, true, 'quorum').fingerprint();

function areAlike(a: LinkMessage, b: LinkMessage): boolean {
  return bodyOf(a).equals(bodyOf(b)) && fingerprintOf(a) === fingerprintOf(b);
}
