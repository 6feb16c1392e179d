import type { HttpBindings } from '@hono/node-server';
import type { Context, HonoRequest } from 'hono';
import { routePath } from 'hono/route';
import type * as v from 'valibot';
import { Access } from '../auth/access.ts';
import { hasRank, type Rank } from '../auth/ranks.ts';
import { Undecided } from '../auth/undecided.ts';
import type { User } from '../auth/user.ts';
import type { Broker } from '../core/broker/broker.ts';
import { checked, parseJson, parseJsonExactly } from '../core/definitions/json.ts';
import { isObject } from '../core/definitions/shapes.ts';
import type { VirtualHost } from '../core/vhost/vhost.ts';
import { ReadAccess } from '../core/why/read-access.ts';
import { checkShortString, decodeText } from '../message/text.ts';
import { InProcessClient } from '../protocols/in-process/client.ts';
import { contain } from '../runtime/error-boundary.ts';
import { textOf } from '../runtime/text-file.ts';
import { type ClientAddress, clientAddressOf } from './client-address.ts';
import type { ManagementContext } from './context.ts';
import { badRequest, found, notAuthorised } from './errors.ts';

export type Verb = 'GET' | 'PUT' | 'POST' | 'DELETE';

/** A handler returns a response, or JSON for a 200, or nothing for a 204. */
export type Route = readonly [verb: Verb, path: string, rank: Rank, handle: (request: ApiRequest) => unknown];

export type Environment = { Bindings: HttpBindings };

/** One request to the API, by a user who has logged in. */
export class ApiRequest {
  readonly broker: Broker;
  user: User;
  /** Read at once, because a socket forgets its address when it closes, and a change outlasts a client that hangs up. */
  readonly client: ClientAddress;
  /** Set by a get, which must work while writes fail, since it is a way to make room. */
  answersBeforeStoring = false;
  /** What a route adds to its line in the audit log. */
  auditDetails: object | undefined = undefined;
  /** Set once a route has changed something, so that the audit log has a line even if it then fails. */
  isPartlyDone = false;
  /** Set if the node that forwarded the request must report whether it has sent the answer. */
  receiptId: string | undefined = undefined;
  /** Whether a name in the path is not UTF-8. The router leaves such a name encoded. */
  private readonly hasRawBytes: boolean;
  private hasAskedAboutVhosts = false;

  constructor(
    readonly context: ManagementContext,
    /** Throws unless the request's credentials are still good for its route. */
    private readonly logIn: () => User,
    readonly hono: Context<Environment>,
    /**
     * The body. It is read before the handler runs, so that nothing which the handler has looked up changes meanwhile.
     */
    readonly bytes: Uint8Array,
    /** Whether another node has forwarded the request, and wants only this node's part of the answer. */
    readonly isFromNode = false,
  ) {
    this.broker = context.broker;
    this.user = logIn();
    this.client = clientAddressOf(hono.env.incoming, isFromNode);
    this.hasRawBytes = !isEncodedUtf8(hono.req.path);
    if (this.hasRawBytes) checkRawBytes(hono.req);
  }

  /**
   * Checks the user again. Call it after a wait, in which the user may have been deleted or lost a password or a tag.
   */
  authorize(): void {
    this.user = this.logIn();
  }

  has(name: string): boolean {
    return this.hono.req.param(name) !== undefined;
  }

  param(name: string): string {
    const text = this.hasRawBytes ? rawParam(this.hono, name) : this.hono.req.param(name);
    return checkShortString(text ?? '', `the ${name} in the path`);
  }

  query(name: string): string | undefined {
    return this.hono.req.query(name);
  }

  /** An empty body counts as an empty object. */
  json(parse = parseJson): object {
    const text = textOf(this.bytes);
    const json = text.trim() === '' ? {} : parse(text);
    if (!isObject(json)) throw badRequest('the body must be a JSON object');
    return json;
  }

  /** For bodies with headers or arguments: an integer that a number would round is a bigint. */
  exactJson(): object {
    return this.json(parseJsonExactly);
  }

  exactBody<Schema extends v.GenericSchema>(schema: Schema): v.InferOutput<Schema> {
    return checked(schema, this.exactJson());
  }

  body<Schema extends v.GenericSchema>(schema: Schema): v.InferOutput<Schema> {
    return checked(schema, this.json());
  }

  /** A user with the tag `monitoring` sees the connections and the totals of all vhosts, but not what is in them. */
  get isMonitor(): boolean {
    return hasRank(this.user, 'monitoring');
  }

  /** In a listing of all vhosts, it throws `Undecided` if a login back end has yet to be asked about them. */
  maySee({ name }: Pick<VirtualHost, 'name'>): boolean {
    if (hasRank(this.user, 'administrator')) return true;
    if (this.user.asksAnotherServer && !this.hasAskedAboutVhosts) this.askAboutVhosts();
    return this.user.mayEnter(name);
  }

  /** The vhost that the path names. */
  vhost(): VirtualHost {
    const isWriting = this.hono.req.method === 'PUT' || this.hono.req.method === 'POST';
    const vhost = found(this.broker.vhosts.find(this.param('vhost')), isWriting ? 'vhost_not_found' : undefined);
    if (!this.maySee(vhost)) throw notAuthorised('User not authorised to access virtual host');
    return vhost;
  }

  /** The vhost that the path names, or else all that the user may see. */
  vhosts(): VirtualHost[] {
    return this.has('vhost') ? [this.vhost()] : this.broker.vhosts.all.filter((vhost) => this.maySee(vhost));
  }

  /** As `vhosts`, for figures that a user with the tag `monitoring` may see in every vhost. */
  overseenVhosts(): VirtualHost[] {
    const { vhosts } = this.broker;
    const wanted = this.has('vhost') ? [found(vhosts.find(this.param('vhost')))] : vhosts.all;
    return wanted.filter((vhost) => this.isMonitor || this.maySee(vhost));
  }

  /** The user's rights in the vhost that the path names. It checks the login again, so call it anew after each wait. */
  access(): Access {
    this.authorize();
    return new Access(this.user, this.vhost().name);
  }

  /** As `access`, for the messages that the user may see. */
  reader(): ReadAccess {
    const access = this.access();
    return new ReadAccess(this.vhost(), access);
  }

  /** Opens a session of the user's, so that every rule and permission is the same as for any other client. */
  openClient(): InProcessClient {
    return new InProcessClient(this.broker, this.user, this.vhost().name);
  }

  async inSession<Result>(work: (client: InProcessClient) => Promise<Result>): Promise<Result> {
    const client = this.openClient();
    try {
      return await work(client);
    } finally {
      // Whether the changes are stored is checked for every route alike, before it is answered.
      client.end();
    }
  }

  /** Declares, binds, purges or deletes as the user. */
  declare(change: Parameters<InProcessClient['declare']>[0]): Promise<void> {
    return this.inSession((client) => client.declare(change));
  }

  /** Calls back once, when the operating system has taken all of the answer or the connection has closed. */
  afterAnswer(callback: (wasSent: boolean) => void): void {
    if (this.isFromNode) {
      this.receiptId = this.context.receipts.expect(callback);
      return;
    }
    const { incoming, outgoing } = this.hono.env;
    // The socket is watched and not the response, which gets no event while it waits behind a pipelined one.
    const { socket } = incoming;
    const done = (): void => {
      socket.off('close', done);
      outgoing.off('finish', done);
      // Node emits `finish` also when the socket is destroyed in the middle of the last write.
      contain(this.broker.logger, () => callback(!socket.destroyed));
    };
    socket.on('close', done);
    outgoing.prependListener('finish', done);
    if (socket.destroyed) done();
  }

  /** For JSON that is already written. */
  jsonResponse(json: string | Buffer): Response {
    return new Response(json, { headers: { 'content-type': 'application/json' } });
  }

  /** The answer to a PUT: 201 for something new, and 204 for a change. */
  stored(existedBefore: unknown): Response {
    return this.hono.body(null, existedBefore ? 204 : 201);
  }

  private askAboutVhosts(): void {
    this.hasAskedAboutVhosts = true;
    const isListing = !this.has('vhost') && ['GET', 'HEAD'].includes(this.hono.req.method);
    const asking = isListing && this.user.askToEnter(this.broker.vhosts.all.map(({ name }) => name));
    if (asking) throw new Undecided(asking);
  }
}

function isEncodedUtf8(text: string): boolean {
  try {
    decodeURIComponent(text);
    return true;
  } catch {
    return false;
  }
}

/**
 * An AMQP client may have given a queue any bytes as its name, so a path can name those. But a PUT makes no such name,
 * and a broken escape is refused, because both are more likely a client's mistake.
 */
function checkRawBytes({ method, path }: HonoRequest): void {
  const makesName = method === 'PUT' && !isEncodedUtf8(path.slice(path.lastIndexOf('/')));
  if (makesName || /%(?![\da-f]{2})/i.test(path)) throw badRequest('the path is not percent-encoded UTF-8');
}

function rawParam(hono: Context<Environment>, name: string): string {
  const segment = hono.req.path.split('/')[routePath(hono).split('/').indexOf(`:${name}`)] ?? '';
  const latin1 = segment.replace(/%(..)/g, (_, digits) => String.fromCharCode(Number.parseInt(digits, 16)));
  return decodeText(Buffer.from(latin1, 'latin1'), 0, latin1.length);
}
