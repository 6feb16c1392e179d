import type { Client, Options } from './client.ts';

/** The arguments of a queue that dead-letters into another, through the default exchange. */
export function deadLettersTo(queue: string): Options {
  return { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': queue };
}

/** Declares `q`, and the queue `dead` that it dead-letters into. */
export function withDeadLetters(client: Client, options?: Options): Client {
  return client.queue('dead').queue('q', { ...deadLettersTo('dead'), ...options });
}
