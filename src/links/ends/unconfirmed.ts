import Denque from 'denque';
import { bodyOf } from '../../message/message.ts';
import type { EndPublisher, LinkMessage, PublishOutcome } from './end.ts';

interface Publish {
  readonly message: LinkMessage;
  readonly mandatory: boolean;
  isReturned: boolean;
  answer: 'ack' | 'nack' | undefined;
}

/** Puts a remote broker's confirms in order, and matches its returns to the publishes that they are for. */
export class Unconfirmed {
  private readonly publishes = new Denque<Publish>();
  /** The number of the oldest publish that is still here. */
  private firstTag = 1;
  /** Returns come in the order of their publishes, so the next is for a later one than this. */
  private lastReturnedTag = 0;

  add(message: LinkMessage, mandatory: boolean): void {
    this.publishes.push({ message, mandatory, isReturned: false, answer: undefined });
  }

  /** A return does not say which publish it is for. Of identical ones the oldest is taken, which comes to the same. */
  noteReturn(returned: LinkMessage, afterTag = this.lastReturnedTag): void {
    const { publishes, firstTag } = this;
    const alike: Publish[] = [];
    for (let index = Math.max(0, afterTag + 1 - firstTag); index < publishes.length; index++) {
      const publish = publishes.peekAt(index) as Publish;
      const { message, mandatory, isReturned, answer } = publish;
      if (!mandatory || isReturned || answer === 'nack') continue;
      if (message.exchange !== returned.exchange || message.routingKey !== returned.routingKey) continue;
      if (message.bytes.equals(returned.bytes)) {
        publish.isReturned = true;
        this.lastReturnedTag = firstTag + index;
        return;
      }
      if (!answer && bodyOf(message).equals(bodyOf(returned))) alike.push(publish);
    }
    // The broker has changed the properties, so any of these may be meant. A duplicate is better than a loss.
    for (const publish of alike) publish.isReturned = true;
  }

  noteAnswer(answer: 'ack' | 'nack', tag: number, multiple: boolean): void {
    const { publishes, firstTag } = this;
    const last = multiple && tag === 0 ? publishes.length - 1 : tag - firstTag;
    if (last >= publishes.length) throw new Error(`the broker confirmed publish ${tag}, which was never sent`);
    for (let index = Math.max(0, multiple ? 0 : last); index <= last; index++) {
      const publish = publishes.peekAt(index) as Publish;
      if (publish.answer) continue;
      publish.answer = answer;
      // What a queue has refused was not returned, so the return was for a later one just like it.
      if (answer === 'nack' && publish.isReturned) this.noteReturn(publish.message, firstTag + index);
    }
  }

  /** Tells the publisher of the oldest publishes, as far as they are answered. */
  report(publisher: EndPublisher | undefined): void {
    for (let outcome = this.oldestOutcome; outcome; outcome = this.oldestOutcome) {
      let count = 0;
      for (; this.oldestOutcome === outcome; count++) this.publishes.shift();
      this.firstTag += count;
      publisher?.onConfirm(count, outcome);
    }
  }

  private get oldestOutcome(): PublishOutcome | undefined {
    const oldest = this.publishes.peekFront();
    if (!oldest?.answer) return undefined;
    if (oldest.answer === 'nack') return 'refused';
    return oldest.isReturned ? 'unroutable' : 'accepted';
  }
}
