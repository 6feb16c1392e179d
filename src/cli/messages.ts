// Publishing and consuming from a shell, on any AMQP 0-9-1 broker.

import { fstatSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { Command, InvalidArgumentError, Option } from 'commander';
import { exactJsonOf } from '../message/exact-json.ts';
import { bodyOf } from '../message/message.ts';
import { propertiesFrom } from '../message/plain.ts';
import { checkShortString } from '../message/text.ts';
import type { Client, Incoming } from '../protocols/amqp091/client/client.ts';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { chosenVhost, urlOption, vhostOption } from './broker-options.ts';
import { countUpTo } from './counts.ts';
import { reportFailure } from './failure.ts';
import { describeWriteError } from './standard-output.ts';

interface BrokerFlags {
  readonly url?: string;
  readonly vhost?: string;
}

interface PublishFlags extends BrokerFlags {
  readonly exchange: string;
  readonly header: [string, string][];
  readonly contentType?: string;
  readonly transient?: true;
  readonly lines?: true;
}

interface ConsumeFlags extends BrokerFlags {
  readonly count?: number;
  readonly follow?: true;
  readonly json?: true;
}

const DEFAULT_URL = 'amqp://localhost';
const IN_FLIGHT = 100;
/** With a count, this many messages that were written to a pipe wait for their acks, in case its reader exits early. */
const HELD_FOR_PIPE = 1000;
const [CR, LF] = [0x0d, 0x0a];

const clientCommand = (name: string): Command =>
  new Command(name).addOption(urlOption(DEFAULT_URL).env('LEVERET_URL')).addOption(vhostOption());

export function publishCommand(): Command {
  return clientCommand('publish')
    .description('publish a message and wait for its confirm; exits 1 if it reaches no queue')
    .argument('<routing-key>', "with the default exchange, a queue's name")
    .argument('[body]', 'the body (default: standard input)')
    .option('-e, --exchange <name>', 'the exchange', '')
    .option('-H, --header <name=value>', 'a header; may be repeated', addHeader, [])
    .option('--content-type <type>', 'the content type')
    .option('--transient', 'do not make it persistent')
    .option('--lines', 'publish each line of standard input as a message')
    .action((key: string, body: string | undefined, flags: PublishFlags) =>
      withClient(flags, (client) => publish(client, key, body, flags)),
    );
}

export function consumeCommand(): Command {
  return clientCommand('consume')
    .description("print a queue's messages, one on a line, and acknowledge each once it is written")
    .argument('<queue>')
    .option(
      '-n, --count <n>',
      'stop after this many (default: run until interrupted)',
      countUpTo(Number.MAX_SAFE_INTEGER),
    )
    .addOption(new Option('-f, --follow', 'run until interrupted, even into a pipe').conflicts('count'))
    .option('--json', 'print each as JSON, with its properties')
    .action((queue: string, flags: ConsumeFlags) => withClient(flags, (client) => consume(client, queue, flags)));
}

async function withClient(flags: BrokerFlags, work: (client: Client) => Promise<void>): Promise<void> {
  const { dialBroker } = await import('./dial.ts');
  try {
    const client = await dialBroker(flags.url ?? DEFAULT_URL, chosenVhost(flags));
    await work(client).finally(() => client.close());
  } catch (error) {
    reportFailure(error);
  }
}

async function publish(
  client: Client,
  routingKey: string,
  given: string | undefined,
  flags: PublishFlags,
): Promise<void> {
  const { exchange, contentType, header } = flags;
  for (const name of [exchange, routingKey]) checkShortString(name, 'an exchange or a routing key');
  if (given !== undefined && flags.lines) throw new InvalidInput('--lines reads standard input, so give no body');
  const headers = header.length > 0 ? Object.fromEntries(header) : undefined;
  const properties = propertiesFrom({ contentType, headers, deliveryMode: flags.transient ? 1 : 2 });
  const unconfirmed: Promise<void>[] = [];
  let unrouted = 0;
  let failure: Error | undefined;
  // Standard input may stay idle for hours, so a failure must interrupt the read.
  const stop = (error: Error | undefined): void => {
    failure ??= error;
    if (failure && given === undefined && !process.stdin.readableEnded) process.stdin.destroy(failure);
  };
  const count = (routed: boolean): void => {
    if (!routed) unrouted++;
  };
  void client.ended.then(stop);

  for await (const body of bodiesOf(given, flags)) {
    const confirm = client.publish({ exchange, routingKey, properties, body }).then(count, stop);
    if (unconfirmed.push(confirm) > IN_FLIGHT) await unconfirmed.shift();
    if (failure) break;
  }
  await Promise.all(unconfirmed);
  if (failure) throw failure;
  if (unrouted === 0) return;
  const why = exchange ? `no binding from '${exchange}' leads to one` : `none is named '${routingKey}'`;
  throw new Error(`${unrouted === 1 ? 'the message' : `${unrouted} messages`} reached no queue: ${why}`);
}

async function* bodiesOf(given: string | undefined, { lines }: PublishFlags): AsyncGenerator<Buffer> {
  if (given !== undefined) yield Buffer.from(given);
  else if (lines) yield* linesOf(process.stdin);
  else yield await buffer(process.stdin);
}

/** Unlike readline, this leaves the bytes of a line as they are, whatever their encoding. */
async function* linesOf(input: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let pieces: Buffer[] = [];
  for await (let chunk of input) {
    for (let end = chunk.indexOf(LF); end >= 0; end = chunk.indexOf(LF)) {
      const line = Buffer.concat([...pieces, chunk.subarray(0, end)]);
      yield line.at(-1) === CR ? line.subarray(0, -1) : line;
      pieces = [];
      chunk = chunk.subarray(end + 1);
    }
    if (chunk.length > 0) pieces.push(chunk);
  }
  if (pieces.length > 0) yield Buffer.concat(pieces);
}

/** A pipe accepts far more than its reader may ever take, and gives no sign of how much that was. */
function writesToPipe(): boolean {
  const { fd } = process.stdout;
  const stats = fd === undefined ? undefined : fstatSync(fd);
  return stats !== undefined && (stats.isFIFO() || stats.isSocket());
}

async function consume(client: Client, queue: string, { count = Infinity, follow, json }: ConsumeFlags): Promise<void> {
  const isPipe = writesToPipe();
  if (count === Infinity && !follow && isPipe) {
    throw new InvalidInput(
      "the output is a pipe, and messages that its reader leaves unread would be lost. Give -n COUNT in place of 'head', or --follow if the reader takes every line",
    );
  }
  const { messageView } = await import('../management/views/messages.ts');
  const held = isPipe && !follow ? HELD_FOR_PIPE : 0;
  const prefetch = Math.min(count, held + IN_FLIGHT);
  let [received, written, acked] = [0, 0, 0];
  let writeError: Error | undefined;
  const ackUpTo = (deliveryTag: number): void => {
    if (deliveryTag <= acked) return;
    acked = deliveryTag;
    client.settle(deliveryTag, 'ack', true);
  };
  const failure = await new Promise<Error | undefined>((finish, reject) => {
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => finish(undefined));
    void client.ended.then(finish);
    const onWritten = (error?: Error | null): void => {
      writeError ??= error ?? undefined;
      // A write may succeed after one has failed, and its ack would also cover the message that failed.
      if (!writeError) written++;
      // The last acks wait until the consumer is cancelled, so that the broker delivers no more than `count`.
      ackUpTo(Math.min(written - held, count - prefetch));
      if (writeError || written === count) finish(undefined);
    };
    const onMessage = (message: Incoming<'basic.deliver'>): void => {
      if (++received > count || writeError) return;
      const view = json && { redelivered: message.redelivered, ...messageView(message, { encoding: 'auto' }) };
      const line = view ? Buffer.from(exactJsonOf(view)) : bodyOf(message);
      process.stdout.write(Buffer.concat([line, Buffer.of(LF)]), onWritten);
    };
    client.consume(checkShortString(queue, "a queue's name"), { prefetch, onMessage }).catch(reject);
  });
  if (failure) throw failure;
  await client.cancel();
  // What was written to a pipe that has broken may never have been read.
  if (!(writeError && isPipe)) ackUpTo(written);
  if (writeError) throw new Error(`${describeWriteError(writeError)}. Messages taken from the queue: ${acked}`);
}

function addHeader(text: string, headers: [string, string][]): [string, string][] {
  const at = text.indexOf('=');
  if (at < 1) throw new InvalidArgumentError('Give name=value.');
  return [...headers, [text.slice(0, at), text.slice(at + 1)]];
}
