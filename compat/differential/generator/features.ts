// Swarm testing: each program uses a random subset of the features, so that those features interact often.
import type { Random } from './random.ts';

/** The percentage of programs that have each feature. */
const SHARES = {
  // Quorum queues are rare, because on RabbitMQ every step on one waits for the disk.
  quorum: 15,
  streams: 25,
  streamFilters: 50,
  durable: 30,
  priorityQueues: 35,
  exclusiveQueues: 20,
  autoDelete: 25,
  serverNames: 20,
  singleActive: 25,
  lengthLimits: 45,
  ttl: 35,
  deadLetters: 70,
  alternates: 30,
  exchangeBindings: 35,
  unbinding: 40,
  deleting: 35,
  purging: 30,
  mandatory: 60,
  confirms: 50,
  transactions: 30,
  carbonCopies: 30,
  richProperties: 30,
  consumers: 85,
  consumerPriorities: 35,
  exclusiveConsumers: 15,
  noAck: 35,
  prefetch: 65,
  globalPrefetch: 25,
  recovering: 30,
  closing: 45,
  nowait: 20,
  mistakes: 55,
};

export type Feature = keyof typeof SHARES;

export const FEATURES = Object.keys(SHARES) as Feature[];

/** Makes random choices within one program's features. */
export class FeatureRandom {
  private readonly features: ReadonlySet<Feature>;

  constructor(
    readonly random: Random,
    required: Feature[],
  ) {
    this.features = new Set([...FEATURES.filter((feature) => random.percent(SHARES[feature])), ...required]);
  }

  has(feature: Feature): boolean {
    return this.features.has(feature);
  }

  /** Returns true `percent` of the time if the program has the feature, and otherwise never. */
  uses(feature: Feature, percent: number): boolean {
    return this.has(feature) && this.random.percent(percent);
  }
}
