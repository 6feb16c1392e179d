import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { bodyOf } from '../body.ts';
import type { MqttClient } from './clients.ts';
import type { Context } from './context.ts';
import { nameOf, type Sent } from './model.ts';

export const WILL_DELAY_MS = 2000;
/** A session that ends with the delay is the hard case, because the will's queue is then about to expire. */
const SESSION_SECONDS = [WILL_DELAY_MS / 1000, 60];
/** The broker publishes a will this much early if its session ends at the same time. */
const EARLY_MS = 5;

interface Device {
  readonly client: MqttClient;
  readonly clientId: string;
  readonly will: Sent;
  /** Whether its user has had every right since it connected. */
  readonly hasKeptRights: () => boolean;
}

/** MQTT clients with delayed wills. A will is published once and not early, unless its client says goodbye or is back. */
export class Wills {
  private readonly counts;
  private devices: Device[] = [];
  /** On the wall clock. */
  private readonly dueMs = new Map<Sent, number>();

  constructor(private readonly context: Context) {
    this.counts = context.counts.declare('willsOwed', 'willsCancelled', 'goodbyes');
  }

  step(): void {
    const { run, random } = this.context;
    this.devices = this.devices.filter(({ client }) => client.socket.writable);
    const leave = random.pick([this.cut, this.cut, this.cutAndReturn, this.sayGoodbye]);
    if (this.devices[0]?.client.isReady) run.inBackground(leave.call(this, this.devices.shift()));
    else this.connect();
  }

  checkArrival(will: Sent): void {
    const { latestMs } = this.context.run.wall.time;
    assert(latestMs >= (this.dueMs.get(will) ?? 0) - EARLY_MS, `the will ${nameOf(will)} is early`);
  }

  /** A stop ends each connection without a goodbye. */
  noteCleanStop(): void {
    for (const { client, will, hasKeptRights } of this.devices) will.isConfirmed ||= client.isReady && hasKeptRights();
  }

  private connect(): void {
    const { server, model, rights, random } = this.context;
    const will = model.add('wills', 20);
    const clientId = `device-${will.id}`;
    const properties = { willDelayInterval: WILL_DELAY_MS / 1000 };
    const client = server.mqtt('/', {
      clientId,
      properties: { sessionExpiryInterval: random.pick(SESSION_SECONDS) },
      will: { topic: will.key, payload: bodyOf(will.id, will.size), qos: 1, properties },
    });
    this.devices.push({ client, clientId, will, hasKeptRights: rights.watch() });
  }

  private async cut(device: Device): Promise<void> {
    const { run, model } = this.context;
    if (!(await this.hangUp(device))) return;
    this.counts.willsOwed++;
    run.whenSynced(() => model.confirm(device.will.id));
  }

  private async cutAndReturn(device: Device): Promise<void> {
    const { run, server } = this.context;
    const cutAt = run.wall.time;
    if (!(await this.hangUp(device))) return;
    const client = server.mqtt('/', { clientId: device.clientId, clean: false });
    await new Promise((resolve) => client.socket.once('data', resolve));
    const mayBeDue = run.wall.time.latestMs >= cutAt.nowMs + WILL_DELAY_MS - EARLY_MS;
    if (client.isReady && !mayBeDue && run.isAlive) {
      device.will.fate = 'gone';
      this.counts.willsCancelled++;
    }
    client.socket.destroy();
  }

  private async sayGoodbye(device: Device): Promise<void> {
    device.client.sayGoodbye();
    if (!(await this.untilGone(device))) return;
    device.will.fate = 'gone';
    this.counts.goodbyes++;
  }

  private async hangUp(device: Device): Promise<boolean> {
    const { wall } = this.context.run;
    const cutMs = wall.nowMs();
    device.client.socket.destroy();
    const wasCut = await this.untilGone(device);
    if (wasCut) this.dueMs.set(device.will, Math.min(cutMs, wall.nowMs()) + WILL_DELAY_MS);
    return wasCut;
  }

  /** Resolves with false if the broker may have ended the connection first, for a stop or a change of rights. */
  private async untilGone({ clientId, hasKeptRights }: Device): Promise<boolean> {
    const { run } = this.context;
    const { sessions } = run.broker.clients;
    while (run.isAlive && [...sessions].some(({ access }) => access.client?.id === clientId)) await nextTurn();
    return run.isAlive && hasKeptRights() && run.broker.vhosts.find('/')?.isOpen === true;
  }
}
