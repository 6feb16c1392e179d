import type Denque from 'denque';
import type { Pending } from '../../core/queue/delivery-loop.ts';
import { Transaction } from '../../core/session/transaction.ts';
import { resourceError } from '../../message/errors.ts';
import type { StompContext } from './context.ts';
import { StompError } from './errors.ts';
import type { Frame, Headers } from './frame-parser.ts';
import { shortTextOf } from './headers.ts';

const MAX_TRANSACTIONS = 1024;

class OpenTransaction {
  /** The receipts of its SEND frames, which wait for the commit. */
  readonly receipts: string[] = [];
  /** By a subscription's list of unanswered tags, those that this transaction has taken from it. */
  private readonly answered = new Map<Denque<number>, number[]>();

  constructor(readonly work: Transaction) {}

  noteAnswered(unanswered: Denque<number>, tags: number[]): void {
    const known = this.answered.get(unanswered);
    if (known) for (const tag of tags) known.push(tag);
    else this.answered.set(unanswered, tags);
  }

  rollBack(): void {
    this.work.rollback();
    for (const [unanswered, tags] of this.answered) {
      const all = tags.concat(unanswered.toArray()).sort((a, b) => a - b);
      unanswered.clear();
      for (const tag of all) unanswered.push(tag);
    }
  }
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
    this.open.set(name, new OpenTransaction(this.context.channel.createTransaction()));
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

  /** For a session that is about to end. */
  abortAll(): void {
    Transaction.rollbackAll([...this.open.values()].map(({ work }) => work));
    this.open.clear();
  }

  private rollBack(name: string): void {
    const { session, deliveries } = this.context.channel;
    const transaction = this.open.get(name);
    // Putting deliveries back sorts all that are outstanding.
    if (transaction?.work.settlementCount) session.flow.spend(deliveries.unackedCount >> 3);
    this.open.delete(name);
    transaction?.rollBack();
  }
}

function nameIn({ command, headers }: Frame): string {
  const name = headers.get('transaction');
  if (name === undefined)
    throw new StompError('Missing transaction', `"${command}" must include a 'transaction' header\n`);
  return name;
}
