// The clients that go on while a job runs.
import { LoadClient } from '../load-client.ts';

const SLOW = { prefetch: 10, handlingMs: 100 };
const IN_FLIGHT = 100;
const BODY = Buffer.alloc(256);

/** Takes about 100 messages a second. */
export async function consumeSlowly(url: string, queue: string): Promise<LoadClient> {
  const client = await LoadClient.open(url);
  client.onDelivery = ({ method: { deliveryTag } }) => {
    setTimeout(() => client.wire.socket.writable && client.send('basic.ack', { deliveryTag }), SLOW.handlingMs);
  };
  await client.call('basic.qos', { prefetchCount: SLOW.prefetch });
  await client.call('basic.consume', { queue });
  return client;
}

/** Keeps a fixed number of persistent messages on their way through a queue, and times each until its delivery. */
export class SteadyTraffic {
  /** Oldest first, which is the order of the deliveries. */
  private readonly sentAtMs: number[] = [];
  private worstMs = 0;

  private constructor(
    private readonly client: LoadClient,
    private readonly queue: string,
  ) {
    client.onDelivery = ({ method: { deliveryTag } }) => {
      this.worstMs = Math.max(this.worstMs, performance.now() - (this.sentAtMs.shift() as number));
      client.send('basic.ack', { deliveryTag });
      this.publish();
    };
  }

  static async start(url: string, queue: string): Promise<SteadyTraffic> {
    const traffic = new SteadyTraffic(await LoadClient.open(url), queue);
    await traffic.client.call('basic.consume', { queue });
    for (let count = 0; count < IN_FLIGHT; count++) traffic.publish();
    return traffic;
  }

  async during<Result>(work: () => Promise<Result>): Promise<[Result, { perSecond: number; worstMs: number }]> {
    const [startMs, deliveredBefore] = [performance.now(), this.client.delivered];
    this.worstMs = 0;
    const result = await work();
    const endMs = performance.now();
    // A message that is still on its way counts too, or a stall until the end would go unseen.
    const worstMs = Math.max(this.worstMs, endMs - (this.sentAtMs[0] ?? endMs));
    return [result, { perSecond: (1000 * (this.client.delivered - deliveredBefore)) / (endMs - startMs), worstMs }];
  }

  stop(): Promise<void> {
    this.client.onDelivery = () => {};
    return this.client.close();
  }

  private publish(): void {
    this.sentAtMs.push(performance.now());
    this.client.publish({ routingKey: this.queue }, BODY);
  }
}
