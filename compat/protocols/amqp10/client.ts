// rhea, with promises.
import rhea, {
  type ConnectionOptions,
  type EventContext,
  type Message,
  type ReceiverOptions,
  type SenderOptions,
} from 'rhea';

type Emitter = Pick<NodeJS.EventEmitter, 'once'>;

const first = (emitter: Emitter, event: string): Promise<EventContext> =>
  new Promise((resolve) => emitter.once(event, resolve));
const PAIR = { name: 'management', snd_settle_mode: 1, properties: { paired: true } } as const;

export const data = (body: string | Buffer) => rhea.message.data_section(Buffer.from(body));
export const textOf = ({ body }: Message): string => String(body?.content ?? body);

export async function connectRhea(port: number, options: Partial<ConnectionOptions> = {}) {
  const container = rhea.create_container();
  const connection = container.connect({
    host: '127.0.0.1',
    port,
    username: 'guest',
    password: 'guest',
    reconnect: false,
    tcp_no_delay: true,
    ...options,
  } as ConnectionOptions);
  /** Rejects with the condition and description of the first error, on any link, session or the connection. */
  const failed = new Promise<never>((_, reject) => {
    const fail = (error?: { condition?: string; description?: string; message?: string }) =>
      reject(
        new Error(
          error?.condition ? `${error.condition}: ${error.description}` : `disconnected ${error?.message ?? ''}`,
        ),
      );
    container.on('error', fail);
    connection.on('disconnected', ({ error }) => fail(error));
    for (const kind of ['sender', 'receiver', 'session', 'connection'] as const)
      container.on(`${kind}_error`, (context) => fail(context.error ?? context[kind].error));
  });
  failed.catch(() => {});
  const unlessFailed = <Result>(work: Promise<Result>): Promise<Result> => Promise.race([work, failed]);
  await unlessFailed(first(connection, 'connection_open'));

  async function sender(target?: string, more: SenderOptions = {}) {
    const link = connection.open_sender({ target: target === undefined ? {} : target, ...more });
    const waiting = new Map<number, (outcome: string) => void>();
    for (const outcome of ['accepted', 'released', 'rejected'])
      link.on(outcome, ({ delivery }) => waiting.get(delivery.id)?.(outcome));
    await unlessFailed(first(link, 'sendable'));
    /** Resolves with the outcome. A buffer is a whole encoded message. */
    const send = (given: string | Message | Buffer): Promise<string> => {
      const message = typeof given === 'string' ? { durable: true, body: data(given) } : given;
      const { id } = Buffer.isBuffer(message) ? link.send(message, undefined, 0) : link.send(message);
      return unlessFailed(new Promise((resolve) => waiting.set(id, resolve)));
    };
    return { link, send };
  }

  async function receiver(source: ReceiverOptions['source'], more: ReceiverOptions = {}) {
    const link = connection.open_receiver({ source, autoaccept: false, ...more });
    const arrived: Required<EventContext>[] = [];
    link.on('message', (context) => arrived.push(context));
    await unlessFailed(first(link, 'receiver_open'));
    if (!link.source?.address) await failed;
    const next = async () => {
      while (arrived.length === 0) await unlessFailed(first(link, 'message'));
      return arrived.shift() as Required<EventContext>;
    };
    return { link, arrived, next };
  }

  // rhea knows a link by its name, so the second of a pair may be opened only when the first is attached.
  const openPair = async () =>
    [
      await sender('/management', { ...PAIR, source: '/management' }),
      await receiver('/management', { ...PAIR, target: '/management' }),
    ] as const;
  let management: ReturnType<typeof openPair> | undefined;
  async function request(subject: string, to: string, body: unknown = null) {
    management ??= openPair();
    const [requests, responses] = await management;
    requests.link.send({ message_id: 'request', to, subject, reply_to: '$me', body });
    const { message } = await responses.next();
    return { status: Number(message.subject), body: message.body };
  }

  function close(): Promise<unknown> {
    connection.close();
    return unlessFailed(first(connection, 'connection_close'));
  }

  return { connection, failed, sender, receiver, request, close };
}

export type RheaClient = Awaited<ReturnType<typeof connectRhea>>;
