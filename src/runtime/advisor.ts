import type { Logger } from './logger.ts';
import type { Warning } from './warning.ts';

const ADVICE = {
  largeMessage: 'RabbitMQ 4 refuses a message of over 16 MiB. Send less, or set max_message_size',
  mirroring: 'RabbitMQ 4 has no mirrored queues, and refuses ha-mode. Use quorum queues',
  deliveryLimit: 'RabbitMQ 4 drops or dead-letters a message after 20 returns to a quorum queue. Set x-delivery-limit',
  deathCount: 'RabbitMQ 4 starts x-death again when a client republishes a message. Count attempts in your own header',
  nackLimit: 'RabbitMQ 4.3 does not count a nack towards the delivery limit, so this would go on for ever. Use reject',
  consumerTimeout: 'RabbitMQ 4.3 refuses x-consumer-timeout, except on a quorum queue. Leave it out',
  passiveDeclare: 'RabbitMQ 4.3 refuses a passive declare by a user who may not configure, write or read. Grant one',
  transientQueue: 'RabbitMQ 4.3 refuses transient queues that are not exclusive. Make this one durable, with x-expires',
  globalPrefetch: 'RabbitMQ 4.3 treats a global prefetch as one for each consumer. Use global=false',
  masterLocator: 'RabbitMQ 4.3 refuses x-queue-master-locator. Use x-queue-leader-locator',
  queueMode: 'RabbitMQ 4.3 has dropped x-queue-mode, which has had no effect since 3.12. Leave it out',
  queueVersion: 'RabbitMQ 4.3 refuses x-queue-version 1. Leave it out',
  manyHashes: 'RabbitMQ 4.3.5 refuses a topic binding with more than two #',
  smallFrames: 'RabbitMQ 4.1 and later hang up on a frame-max below 8192. Upgrade the client, or raise its frameMax',
  stuckBehindHead:
    'A message has expired but is stuck: as in RabbitMQ, messages expire only at the head of a queue. Use one queue for each TTL',
} as const;

const MAX_WARNINGS_PER_TOPIC = 100;

type Cause = Omit<Warning, 'topic' | 'message' | 'vhost'>;

/** Collects one vhost's warnings of client behaviour that works here but will cause trouble later. */
export class Advisor {
  /** By topic, and then by cause. */
  private readonly given = new Map<string, Map<string, Warning>>();

  constructor(
    private readonly vhost: string,
    private readonly logger: Logger,
    /** A broker's advisors share this, so that its log has each topic once. */
    private readonly loggedTopics: Set<string>,
  ) {}

  get warnings(): Warning[] {
    return [...this.given.values()].flatMap((byCause) => [...byCause.values()]);
  }

  warn(topic: keyof typeof ADVICE, cause: Cause): void {
    const { vhost, loggedTopics } = this;
    const message = ADVICE[topic];
    const byCause = this.given.get(topic) ?? new Map<string, Warning>();
    this.given.set(topic, byCause);
    if (byCause.size < MAX_WARNINGS_PER_TOPIC) byCause.set(JSON.stringify(cause), { topic, message, vhost, ...cause });
    if (!loggedTopics.has(topic)) this.logger.warn({ advice: topic, vhost, ...cause }, message);
    loggedTopics.add(topic);
  }
}
