import { NO_BYTES } from './bytes.ts';
import { type Content, contentOf } from './content.ts';
import { preconditionFailed } from './errors.ts';
import { type FieldTable, stringsOf, TYPE_NAMES } from './field.ts';
import type { Properties } from './generated/properties.ts';
import { type CopyKeys, headersOf, type Message, withHeader } from './message.ts';
import type { MqttFacts } from './mqtt-facts.ts';
import { encodeProperties, type PropertySummary, summarizeProperties } from './properties.ts';
import { Reader } from './reader.ts';
import { fitsShortString, MAX_SHORTSTR_BYTES } from './text.ts';

/** Ten years. */
export const MAX_TTL_MS = 315_360_000_000;

/** The properties that fit in one frame of AMQP's usual size. Consumers could not receive a message with more. */
export const MAX_PROPERTIES_BYTES = 131_060;

/** A message as a client sent it. */
export interface Submission extends Content {
  readonly exchange: string;
  readonly routingKey: string;
  readonly summary: PropertySummary;
  /** The size that the client announced. A body that is over the limit need not be in `bytes`. */
  readonly bodyBytes: number;
  readonly mqtt?: MqttFacts | undefined;
  /** For a message that is sent at most once. It gets no confirm and no number, even on a channel that confirms. */
  readonly skipsConfirm?: boolean;
}

export function submissionOf(
  exchange: string,
  routingKey: string,
  properties: Properties,
  body: Uint8Array,
): Submission {
  const encoded = encodeProperties(properties);
  const summary = summarizeProperties(new Reader(encoded));
  return { exchange, routingKey, summary, ...contentOf(encoded, body), bodyBytes: body.length };
}

/**
 * For a message that may have come by MQTT, whose user property `CC` or `BCC` is only text. An AMQP publisher may not send
 * such a header, but a link or an import must be able to pass it on.
 */
export function summarizeAllowingTextCopyKeys(content: Content): PropertySummary {
  const summary = summarizeProperties(new Reader(content.bytes, 0, content.bodyOffset));
  if (!summary.hasCopyKeys) return summary;
  const headers = headersOf(content);
  return { ...summary, hasCopyKeys: headers.get('CC')?.type !== 'S' && headers.get('BCC')?.type !== 'S' };
}

/** Validates a submission, and builds the message that queues will hold. */
export function admit(submission: Submission, nowMs: number): Message {
  const { exchange, routingKey, bytes, bodyOffset, sections, summary, mqtt } = submission;
  const ttlMs = summary.expiration === undefined ? undefined : parseExpiration(summary.expiration);
  const headers = summary.hasCopyKeys ? headersOf({ bytes, bodyOffset }) : undefined;
  const message: Message = {
    exchange,
    routingKey,
    copyKeys: headers && copyKeysOf(headers),
    persistent: summary.persistent,
    priority: summary.priority ?? 0,
    ttlMs,
    arrivedAtMs: nowMs,
    hasDied: false,
    mqtt,
    bytes,
    bodyOffset,
    sections,
  };
  return headers?.has('BCC') ? withHeader(message, 'BCC', undefined) : message;
}

export function checkBodySize(bodyBytes: number, maxBytes: number): void {
  if (bodyBytes > maxBytes)
    throw preconditionFailed(`message size ${bodyBytes} is larger than configured max size ${maxBytes}`);
}

/** Builds and validates a message without a body, for a dry run of routing. */
export function draftMessage(exchange: string, routingKey: string, properties: Properties): Message {
  return admit(submissionOf(exchange, routingKey, properties, NO_BYTES), 0);
}

function parseExpiration(expiration: string): number {
  const invalid = (cause: string): Error => preconditionFailed(`invalid expiration '${expiration}': ${cause}`);
  if (!/^[+-]?\d+$/.test(expiration)) throw invalid('not a whole number of milliseconds');
  const ttlMs = Number(expiration);
  if (ttlMs < 0) throw invalid('it is negative');
  if (ttlMs > MAX_TTL_MS) throw invalid(`it is above the limit of ${MAX_TTL_MS}`);
  return ttlMs;
}

function copyKeysOf(headers: FieldTable): CopyKeys {
  const keysIn = (name: string): string[] => {
    const header = headers.get(name);
    if (header && header.type !== 'A') {
      throw preconditionFailed(`invalid message: header '${name}' must be an array, not '${TYPE_NAMES[header.type]}'`);
    }
    const keys = stringsOf(header);
    if (!keys.every(fitsShortString)) {
      throw preconditionFailed(
        `invalid message: a key in the header '${name}' is longer than ${MAX_SHORTSTR_BYTES} bytes`,
      );
    }
    return keys;
  };
  return { cc: keysIn('CC'), bcc: keysIn('BCC') };
}
