import type { Pending } from '../../core/queue/delivery-loop.ts';
import type { Transaction } from '../../core/session/transaction.ts';
import { resourceError } from '../../message/errors.ts';
import type { StompContext } from './context.ts';
import { StompError } from './errors.ts';
import type { Frame, Headers } from './frame-parser.ts';
import { shortTextOf } from './headers.ts';

export const MAX_TRANSACTIONS = 1024;

interface OpenTransaction {
  readonly work: Transaction;
  /** The receipts of its SEND frames, which wait for the commit. */
  readonly receipts: string[];
  readonly onAbort: (() => void)[];
}

/** One client's open transactions. Its channel is in one of them only while a frame that names it is carried out. */
export class Transactions {
  private readonly open = new Map<string, OpenTransaction>();

  constructor(private readonly context: StompContext) {}

  /** Puts the channel into the transaction that the headers name, if any. */
  join(headers: Headers): OpenTransaction | undefined {
    const name = headers.get('transaction');
    if (name === undefined) return undefined;
    const transaction = this.open.get(name);
    if (!transaction) throw new StompError('Bad transaction', `Invalid transaction identifier: "${name}"\n`);
    this.context.channel.transaction = transaction.work;
    return transaction;
  }

  /** As in RabbitMQ, a name that is in use starts again. */
  begin(frame: Frame): void {
    const name = shortTextOf('transaction', nameIn(frame));
    this.rollBack(name);
    if (this.open.size >= MAX_TRANSACTIONS)
      throw resourceError(`a client may have ${MAX_TRANSACTIONS} open transactions`);
    this.open.set(name, { work: this.context.channel.createTransaction(), receipts: [], onAbort: [] });
  }

  commit(frame: Frame, reply: () => void): Pending {
    const { channel, frames } = this.context;
    const name = nameIn(frame);
    const { receipts } = this.join(frame.headers) as OpenTransaction;
    this.open.delete(name);
    return channel.commit(() => {
      reply();
      for (const id of receipts) frames.receipt(id);
    });
  }

  abort(frame: Frame): void {
    const name = nameIn(frame);
    this.join(frame.headers);
    this.rollBack(name);
  }

  abortAll(): void {
    for (const name of this.open.keys()) this.rollBack(name);
  }

  private rollBack(name: string): void {
    const transaction = this.open.get(name);
    this.open.delete(name);
    transaction?.work.rollback();
    for (const undo of transaction?.onAbort.reverse() ?? []) undo();
  }
}

function nameIn({ command, headers }: Frame): string {
  const name = headers.get('transaction');
  if (name === undefined)
    throw new StompError('Missing transaction', `"${command}" must include a 'transaction' header\n`);
  return name;
}
