// Generated from spec/amqp.json by `npm run generate`. Do not edit.
import type { FieldTable } from '../field.ts';

export interface Properties {
  contentType?: string | undefined;
  contentEncoding?: string | undefined;
  headers?: FieldTable | undefined;
  deliveryMode?: number | undefined;
  priority?: number | undefined;
  correlationId?: string | undefined;
  replyTo?: string | undefined;
  expiration?: string | undefined;
  messageId?: string | undefined;
  timestamp?: bigint | undefined;
  type?: string | undefined;
  userId?: string | undefined;
  appId?: string | undefined;
  clusterId?: string | undefined;
}

/** In wire order. */
export const PROPERTIES = [
  { name: 'contentType', type: 'shortstr', flag: 32768 },
  { name: 'contentEncoding', type: 'shortstr', flag: 16384 },
  { name: 'headers', type: 'table', flag: 8192 },
  { name: 'deliveryMode', type: 'octet', flag: 4096 },
  { name: 'priority', type: 'octet', flag: 2048 },
  { name: 'correlationId', type: 'shortstr', flag: 1024 },
  { name: 'replyTo', type: 'shortstr', flag: 512 },
  { name: 'expiration', type: 'shortstr', flag: 256 },
  { name: 'messageId', type: 'shortstr', flag: 128 },
  { name: 'timestamp', type: 'timestamp', flag: 64 },
  { name: 'type', type: 'shortstr', flag: 32 },
  { name: 'userId', type: 'shortstr', flag: 16 },
  { name: 'appId', type: 'shortstr', flag: 8 },
  { name: 'clusterId', type: 'shortstr', flag: 4 },
] as const;
