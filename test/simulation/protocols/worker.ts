import assert from 'node:assert/strict';
import { bodyOf } from '../body.ts';
import type { Client } from './clients.ts';
import type { Context } from './context.ts';
import type { Sent } from './model.ts';
import { endOf, KEYS, type Key, ROUTES, SUBSCRIBER } from './topology.ts';

const LASTING_SESSION = { clientId: SUBSCRIBER, clean: false, properties: { sessionExpiryInterval: 0xffff_ffff } };

/** Consumes what comes by one route, publishes to any in its vhost, and updates the model. */
export class Worker {
  private readonly client: Client;
  private readonly protocol: 'mqtt' | 'stomp' | 'amqp10';
  private readonly counts;
  private readonly held: { sent: Sent; tag: number | string }[] = [];
  private readonly acked: Sent[] = [];
  private isLeaving = false;

  constructor(
    private readonly context: Context,
    readonly key: Key,
  ) {
    const { server, model, rights, random, version } = context;
    const { vhost, queue } = endOf(key);
    const protocol = key === 'session' ? 'mqtt' : version.hasAmqp10 && random.oneIn(2) ? 'amqp10' : 'stomp';
    this.protocol = protocol;
    this.counts = context.counts.declare(
      ...(['mqttConfirmed', 'stompConfirmed', 'amqp10Confirmed', 'cleanCloses'] as const),
      ...(['mqttDelivered', 'stompDelivered', 'amqp10Delivered'] as const),
    );
    this.client = protocol === 'mqtt' ? server.mqtt(vhost, LASTING_SESSION) : server[protocol](vhost);
    this.client.listener = {
      onConfirmed: (id) => {
        model.confirm(id);
        this.counts[`${protocol}Confirmed`]++;
      },
      onDelivered: (body, tag) => {
        const sent = model.recognise(body);
        rights.checkRead(sent);
        this.held.push({ sent, tag });
        this.counts[`${protocol}Delivered`]++;
      },
    };
    this.client.subscribe(protocol === 'mqtt' ? key : queue);
  }

  get isConnected(): boolean {
    return this.client.socket.writable && !this.isLeaving;
  }

  step(): void {
    const { random } = this.context;
    if (random.oneIn(3)) this.ack(random.below(this.held.length + 1));
    else this.publish();
  }

  /** Returns whether there was anything to acknowledge. */
  ack(count = this.held.length): boolean {
    for (const { sent, tag } of this.held.splice(0, count)) {
      this.context.model.remove([sent]);
      this.acked.push(sent);
      this.client.ack(tag);
    }
    return count > 0;
  }

  /** With a goodbye or without. */
  leave(): void {
    const { client, context } = this;
    this.isLeaving = true;
    if (context.random.oneIn(2)) return void client.socket.destroy();
    // A copy, because the broker need not read an ack that follows the goodbye.
    const onStored = context.model.remove([...this.acked]);
    client.sayGoodbye();
    client.socket.once('end', () => {
      if (!client.isDismissed) return;
      onStored();
      this.counts.cleanCloses++;
    });
  }

  checkAllConfirmed(): void {
    const ids = [...this.client.unconfirmed.values()];
    assert(!this.isConnected || ids.length === 0, `${this.protocol} never confirms ${ids}`);
  }

  private publish(): void {
    const { model, random } = this.context;
    if (!this.client.isReady || !this.isConnected) return;
    const keys = KEYS.filter((key) => key !== 'wills' && ROUTES[key][0].vhost === endOf(this.key).vhost);
    const { id, key, size } = model.add(random.pick(keys), random.pick([0, 20, 20, 3000, 9000]));
    this.client.publish(id, key, bodyOf(id, size));
  }
}
