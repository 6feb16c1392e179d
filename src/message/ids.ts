import { uint16At, uint32At } from './bytes.ts';
import type { Content } from './content.ts';
import { FLAG } from './properties.ts';
import { decodeText } from './text.ts';

export interface Ids {
  readonly messageId: string | undefined;
  readonly correlationId: string | undefined;
}

export const NO_IDS: Ids = { messageId: undefined, correlationId: undefined };

/** Reads only the two ids, which is several times faster than `propertiesOf`. The properties must be well formed. */
export function idsOf({ bytes }: Content): Ids {
  const flags = uint16At(bytes, 0);
  if ((flags & (FLAG.messageId | FLAG.correlationId)) === 0) return NO_IDS;
  let at = 2;
  if (flags & FLAG.contentType) at = endOfText(bytes, at);
  if (flags & FLAG.contentEncoding) at = endOfText(bytes, at);
  if (flags & FLAG.headers) at += 4 + uint32At(bytes, at);
  if (flags & FLAG.deliveryMode) at++;
  if (flags & FLAG.priority) at++;
  const correlationId = flags & FLAG.correlationId ? textAt(bytes, at) : undefined;
  if (flags & FLAG.correlationId) at = endOfText(bytes, at);
  if (flags & FLAG.replyTo) at = endOfText(bytes, at);
  if (flags & FLAG.expiration) at = endOfText(bytes, at);
  return { messageId: flags & FLAG.messageId ? textAt(bytes, at) : undefined, correlationId };
}

const endOfText = (bytes: Buffer, at: number): number => at + 1 + (bytes[at] as number);
const textAt = (bytes: Buffer, at: number): string => decodeText(bytes, at + 1, endOfText(bytes, at));

/** Whether `id` is the message id or the correlation id. */
export const hasId = ({ messageId, correlationId }: Ids, id: string): boolean =>
  messageId === id || correlationId === id;
