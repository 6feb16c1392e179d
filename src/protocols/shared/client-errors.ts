// The errors that our own clients give their callers, over a socket and in the broker's process alike.
import type { Content } from '../../message/content.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';

export class Nacked extends Error {
  constructor() {
    super('the message was nacked: a queue that it was routed to has refused it');
  }
}

export function consumerCancelled(): Error {
  return new Error('the broker cancelled the consumer, because its queue was deleted or a delivery timed out');
}

export function checkPropertiesSize({ bodyOffset }: Content, maxBytes: number): void {
  if (bodyOffset <= maxBytes) return;
  throw new InvalidInput(`the headers and properties take ${bodyOffset} bytes, and a frame has room for ${maxBytes}`);
}
