import type { Logger } from './logger.ts';

const ADVICE = {
  transientQueue: 'RabbitMQ 4.3 refuses transient queues that are not exclusive. Make this one durable, with x-expires',
  globalPrefetch: 'RabbitMQ 4.3 treats a global prefetch as one for each consumer. Use global=false',
  masterLocator: 'RabbitMQ 4.3 refuses x-queue-master-locator. Use x-queue-leader-locator',
  queueMode: 'RabbitMQ 4.3 refuses x-queue-mode, which has had no effect since 3.12. Leave it out',
  queueVersion: 'RabbitMQ 4.3 refuses x-queue-version 1. Leave it out',
  manyHashes: 'RabbitMQ 4.3.5 refuses a topic binding with more than two #',
  smallFrames: 'RabbitMQ 4.1 and later hang up on a frame-max below 8192. Upgrade the client, or raise its frameMax',
  stuckBehindHead:
    'A message has expired but is stuck: as in RabbitMQ, messages expire only at the head of a queue. Use one queue for each TTL',
} as const;

/** Warns, once per topic, of client behaviour that works here but will cause trouble later. */
export class Advisor {
  private readonly given = new Set<string>();

  constructor(private readonly logger: Logger) {}

  hasWarnedOf(topic: keyof typeof ADVICE): boolean {
    return this.given.has(topic);
  }

  warn(topic: keyof typeof ADVICE, fields: object): void {
    if (this.given.has(topic)) return;
    this.given.add(topic);
    this.logger.warn({ advice: topic, ...fields }, ADVICE[topic]);
  }
}
