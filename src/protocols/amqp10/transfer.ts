import type { Decoder } from '../../message/amqp10/decoder.ts';
import { Code } from '../../message/amqp10/value.ts';
import { ownCopy } from '../../message/bytes.ts';
import { syntaxError } from '../../message/errors.ts';

/** What a message's first transfer says of the whole message. */
export interface DeliveryStart {
  readonly deliveryId: number | undefined;
  readonly tag: Buffer | undefined;
  readonly isSettled: boolean;
}

/** A client's transfer, which is valid while its frame is at hand. Every message has one, so it is read without `Fields`. */
export class Transfer implements DeliveryStart {
  readonly name = 'transfer';
  readonly handle: number;
  readonly deliveryId: number | undefined;
  readonly isSettled: boolean;
  readonly hasMore: boolean;
  readonly settlesSecond: boolean;
  readonly isAborted: boolean;
  private readonly bytes: Buffer;
  private tagStart = -1;
  private tagEnd = -1;
  private fieldsLeft = 0;

  /** Reads what follows the descriptor, and leaves the decoder at the payload. */
  constructor(private readonly decoder: Decoder) {
    const code = decoder.octet();
    if (code !== Code.list8 && code !== Code.list) throw syntaxError('transfer must be a list with a handle');
    const frameEnd = decoder.end;
    this.bytes = decoder.buffer;
    decoder.reset(this.bytes, decoder.skip(decoder.size(code)), decoder.offset);
    this.fieldsLeft = decoder.size(code);
    const handle = this.number('handle');
    if (handle === undefined) throw syntaxError('transfer has no handle');
    this.handle = handle;
    this.deliveryId = this.number('delivery-id');
    this.findTag();
    this.skip(); // message-format
    this.isSettled = this.flag('settled');
    this.hasMore = this.flag('more');
    this.settlesSecond = this.number('rcv-settle-mode') === 1;
    this.skip(); // state
    this.skip(); // resume
    this.isAborted = this.flag('aborted');
    decoder.reset(this.bytes, decoder.end, frameEnd);
  }

  get tag(): Buffer | undefined {
    return this.tagStart < 0 ? undefined : ownCopy(this.bytes, this.tagStart, this.tagEnd);
  }

  private nextCode(): number {
    return this.fieldsLeft-- > 0 ? this.decoder.octet() : Code.null;
  }

  private skip(): void {
    if (this.fieldsLeft-- > 0) this.decoder.skipValue();
  }

  private number(field: string): number | undefined {
    const code = this.nextCode();
    if (code === Code.null) return undefined;
    if (code === Code.uint0) return 0;
    if (code === Code.uint8 || code === Code.ubyte) return this.decoder.octet();
    if (code === Code.uint) return this.decoder.long();
    throw wrongType(field, 'a number');
  }

  private flag(field: string): boolean {
    const code = this.nextCode();
    if (code === Code.null || code === Code.false || code === Code.true) return code === Code.true;
    if (code === Code.boolean) return this.decoder.octet() !== 0;
    throw wrongType(field, 'a boolean');
  }

  private findTag(): void {
    const code = this.nextCode();
    if (code === Code.null) return;
    if (code !== Code.binary8 && code !== Code.binary) throw wrongType('delivery-tag', 'binary');
    this.tagStart = this.decoder.skip(this.decoder.size(code));
    this.tagEnd = this.decoder.offset;
  }
}

const wrongType = (field: string, wanted: string): Error => syntaxError(`${field} of transfer must be ${wanted}`);
