import type { Verdict } from '../../../core/queue/disposal.ts';
import { notImplemented, preconditionFailed } from '../../../message/errors.ts';
import { commandInvalid } from '../codec/protocol-error.ts';
import type { Command } from './assembler.ts';
import { Consuming } from './consuming.ts';
import { Declaring } from './declaring.ts';
import { Deliveries } from './deliveries.ts';
import { type Pending, type Port, replyWhenSynced } from './port.ts';
import { Publishing } from './publishing.ts';
import { Transaction } from './transaction.ts';

/** An open channel: it hands each command to the part that knows it. */
export class Channel {
  readonly deliveries: Deliveries;
  readonly consuming: Consuming;
  readonly publishing: Publishing;
  transaction: Transaction | undefined = undefined;
  private readonly declaring: Declaring;

  constructor(readonly port: Port) {
    this.deliveries = new Deliveries(port);
    this.declaring = new Declaring(port);
    this.consuming = new Consuming(port, this.deliveries);
    this.publishing = new Publishing(port, this.consuming);
  }

  execute(command: Command): Pending {
    if (command.name === 'basic.ack') {
      this.settle(command.deliveryTag, command.multiple, 'ack');
      return undefined;
    }
    this.deliveries.flush();
    if (command.name === 'basic.publish') {
      this.publishing.publish(command, this.transaction);
      return undefined;
    }
    // Confirms that are due go ahead of the answer to whatever followed their publishes.
    this.publishing.flushConfirms();
    return this.executeWaiting(command);
  }

  close(): void {
    this.deliveries.flush();
    this.publishing.close();
    this.transaction?.rollback();
    const queues = this.consuming.close();
    this.deliveries.abandonAll();
    for (const queue of queues) queue.advance();
  }

  private executeWaiting(command: Command): Pending {
    const { declaring, consuming } = this;
    switch (command.name) {
      case 'exchange.declare':
        return declaring.declareExchange(command);
      case 'exchange.delete':
        return declaring.deleteExchange(command);
      case 'exchange.bind':
      case 'exchange.unbind':
        return declaring.changeExchangeBinding(command);
      case 'queue.declare':
        return declaring.declareQueue(command);
      case 'queue.bind':
      case 'queue.unbind':
        return declaring.changeQueueBinding(command);
      case 'queue.purge':
        return declaring.purgeQueue(command);
      case 'queue.delete':
        return declaring.deleteQueue(command);
      case 'basic.get':
        return consuming.get(declaring.queueNamed(command.queue), command.noAck);
      case 'tx.commit':
        return this.commit();
      default:
        this.executeAtOnce(command);
        return undefined;
    }
  }

  private executeAtOnce(command: Command): void {
    const { port, consuming } = this;
    switch (command.name) {
      case 'basic.nack':
        this.settle(command.deliveryTag, command.multiple, command.requeue ? 'requeue' : 'reject');
        break;
      case 'basic.reject':
        this.settle(command.deliveryTag, false, command.requeue ? 'requeue' : 'reject');
        break;
      case 'basic.recover':
      case 'basic.recover-async':
        if (!command.requeue) throw notImplemented('requeue=false');
        if (command.name === 'basic.recover') port.send({ name: 'basic.recover-ok' });
        this.deliveries.settle(this.deliveries.claim(0, true), 'requeue');
        break;
      case 'basic.qos':
        consuming.setPrefetch(command);
        break;
      case 'basic.consume':
        consuming.consume({ ...command, queue: this.declaring.queueNamed(command.queue) });
        break;
      case 'basic.cancel':
        consuming.cancel(command);
        break;
      case 'confirm.select':
        if (this.transaction) throw preconditionFailed('cannot switch from tx to confirm mode');
        this.publishing.startConfirming();
        if (!command.nowait) port.send({ name: 'confirm.select-ok' });
        break;
      case 'tx.select':
        if (this.publishing.isConfirming) throw preconditionFailed('cannot switch from confirm to tx mode');
        this.transaction ??= new Transaction(this.deliveries, port.client.settings.maxTransactionBytes);
        port.send({ name: 'tx.select-ok' });
        break;
      case 'tx.rollback':
        this.currentTransaction().rollback();
        port.send({ name: 'tx.rollback-ok' });
        break;
      case 'channel.flow':
        if (!command.active) throw notImplemented('active=false');
        port.send({ name: 'channel.flow-ok', active: true });
        break;
      case 'access.request':
        port.send({ name: 'access.request-ok', ticket: 1 });
        break;
      default:
        throw commandInvalid('unimplemented method');
    }
  }

  private settle(tag: number, multiple: boolean, verdict: Verdict): void {
    const claimed = this.deliveries.claim(tag, multiple);
    if (this.transaction) this.transaction.addSettlement(claimed, verdict);
    else if (verdict === 'ack') this.deliveries.acknowledge(claimed);
    else this.deliveries.settle(claimed, verdict);
  }

  private commit(): Pending {
    const transaction = this.currentTransaction();
    const { dispatcher } = this.port.client.vhost;
    const { allAccepted, ended } = dispatcher.asOneOperation(() => {
      const committed = transaction.commit((routed) => this.publishing.enqueue(routed));
      // Deliveries follow `commit-ok`, unless dead letters could take their place meanwhile.
      if (dispatcher.holdsDeadLetters) this.deliveries.followUp(committed.ended);
      return committed;
    });
    const followUp = (): void => this.deliveries.followUp(ended);
    const pending = allAccepted ? replyWhenSynced(this.port, { name: 'tx.commit-ok' }) : undefined;
    if (pending) return pending.then(followUp);
    followUp();
    if (!allAccepted) throw preconditionFailed('partial tx completion');
    return undefined;
  }

  private currentTransaction(): Transaction {
    if (!this.transaction) throw preconditionFailed('channel is not transactional');
    return this.transaction;
  }
}
