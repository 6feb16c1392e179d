// The pair of links to `/management`, on which a client declares and deletes with requests in the style of HTTP.
import type { Pending } from '../../../core/queue/delivery-loop.ts';
import { composite, DESCRIPTORS, described } from '../../../message/amqp10/composite.ts';
import type { Decoder } from '../../../message/amqp10/decoder.ts';
import { encodeValue } from '../../../message/amqp10/encoder.ts';
import { enters, Property, Sections } from '../../../message/amqp10/sections.ts';
import { amqp, mapOf, type Value } from '../../../message/amqp10/value.ts';
import { type AmqpError, linkError, refusalOf, sessionError } from '../errors.ts';
import { SenderSettles } from '../frames.ts';
import type { Attach, AttachChanges, LinkHost } from '../link.ts';
import { ReceivingLink } from '../receiving-link.ts';
import { type Deliverer, SendingLink } from '../sending-link.ts';
import { addressIn } from '../termini.ts';
import type { DeliveryStart } from '../transfer.ts';
import { serve } from './routes.ts';

const CREDITS = { first: 8, later: 8 };
/** While more than this of its requests waits for the store, a connection is not read. */
const MAX_UNANSWERED_BYTES = 32 * 1024;
/** In the scheduler's units. */
const REQUEST_UNITS = 60;
const HTTP_VERSION = described('application-properties', mapOf('string', { 'http:response': amqp.string('1.1') }));

/** Throws for a link to `/management` that is not one of a pair. */
export function isForManagement(attach: Attach): boolean {
  if (addressIn(attach.isSender ? attach.target : attach.source) !== '/management') return false;
  if (attach.property('paired')?.value === true) return true;
  throw linkError('invalid-field', "Link property 'paired' is not set to boolean value 'true'");
}

const noCredit = (): AmqpError =>
  sessionError('precondition-failed', 'insufficient credit (0) for management link from RabbitMQ to client');

const answerTo = ({ fields }: Attach): AttachChanges => ({
  senderSettles: SenderSettles.always,
  properties: fields.at(13),
});

export class ResponseLink extends SendingLink {
  override readonly isSettled = true;
  readonly name: string;
  /** The responses that wait for the store. Each has a credit set aside. */
  readonly owed = new Set<Promise<void>>();
  private isClosed = false;

  constructor(attach: Attach, host: Deliverer) {
    super(attach, host);
    this.name = attach.name;
    host.send(attach.answer(answerTo(attach)));
  }

  close(): void {
    this.isClosed = true;
  }

  respond(requestId: Value, status: number, body: Value): void {
    if (this.isClosed) return;
    if (this.credit <= 0) return void this.host.failSoon(this, noCredit());
    const properties = composite('properties', [null, null, null, amqp.string(String(status)), null, requestId]);
    const sections = [properties, HTTP_VERSION, described('amqp-value', body)];
    this.send(this.host.channel.deliveries.nextTag(), sections.map(encodeValue));
  }
}

export class RequestLink extends ReceivingLink {
  private readonly name: string;

  constructor(attach: Attach, host: LinkHost) {
    super(attach, host, CREDITS, answerTo(attach));
    this.name = attach.name;
  }

  protected onMessage(message: Decoder, _first: DeliveryStart, isSettled: boolean): boolean {
    const { host } = this;
    const responses = this.responseLink();
    if (responses.credit <= responses.owed.size || !host.windows.mayHoldMore) {
      const [oldest] = responses.owed;
      if (!oldest) throw noCredit();
      host.connection.waitFor(oldest);
      return false;
    }
    const bytes = message.remaining;
    const { properties } = new Sections(message);
    const [method, target] = [properties.text(Property.subject), properties.text(Property.to)];
    if (!isSettled || method === undefined || target === undefined || properties.text(Property['reply-to']) !== '$me')
      throw sessionError(
        'invalid-field',
        "a management request must be settled, with a subject, 'to', and reply-to $me",
      );
    const pending = serve({
      host,
      method,
      target,
      body: enters(message, DESCRIPTORS['amqp-value']) ? message.value() : null,
      onStoring: (replied) => replied && this.goOnWhile(replied, responses, bytes),
      respond: (status, body = null) => responses.respond(properties.at(Property['message-id']), status, body),
    });
    host.connection.waitFor(pending?.catch((thrown) => host.failSoon(this, refusalOf(thrown))));
    host.session.flow.spend(REQUEST_UNITS);
    return true;
  }

  /** The connection is still read while a change is stored: on a full disk, its consumers are what makes room. */
  private goOnWhile(replied: Promise<void>, { owed }: ResponseLink, bytes: number): Pending {
    const { connection } = this.host;
    const answered: Promise<void> = replied
      .catch((thrown) => connection.fail(thrown))
      .then(() => {
        owed.delete(answered);
        connection.unansweredBytes -= bytes;
      });
    owed.add(answered);
    connection.unansweredBytes += bytes;
    return connection.unansweredBytes > MAX_UNANSWERED_BYTES ? answered : undefined;
  }

  private responseLink(): ResponseLink {
    for (const link of this.host.links.values())
      if (link instanceof ResponseLink && link.name === this.name) return link;
    throw sessionError('precondition-failed', 'received transfer on half open management link pair');
  }
}
