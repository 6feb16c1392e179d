import { isDeepStrictEqual } from 'node:util';
import { admit, type Submission } from '../admission.ts';
import { BrokerError } from '../errors.ts';
import type { FieldTable } from '../field.ts';
import type { Properties } from '../generated/properties.ts';
import { bodyOf, headersOf, propertiesOf } from '../message.ts';
import { tableOfPairs } from './convert.ts';
import { Decoder } from './decoder.ts';
import { parseMessage } from './incoming.ts';
import { encodeMessage } from './outgoing.ts';
import { Sections } from './sections.ts';

/**
 * Returns a message from a file with its AMQP 1.0 sections, if they still fit its properties and body. Someone may have
 * edited those, and then the message is converted like any other.
 */
export function withSectionsThatFit(submission: Submission, sections: string): Submission {
  const candidate = { ...submission, sections, summary: { ...submission.summary, hasCopyKeys: false } };
  try {
    const sent = Buffer.concat(encodeMessage(admit(candidate, 0), false));
    const again = parseMessage(sent).submission(submission.exchange, submission.routingKey);
    const fits =
      bodyOf(again).equals(bodyOf(submission)) &&
      isDeepStrictEqual(bareOf(propertiesOf(again)), bareOf(propertiesOf(submission))) &&
      keepsApplicationProperties(new Sections(new Decoder(Buffer.from(sections, 'latin1'))), headersOf(submission));
    // The user id that is checked must be the one that a receiver gets.
    const { userId, hasCopyKeys } = again.summary;
    return fits ? { ...candidate, summary: { ...submission.summary, userId, hasCopyKeys } } : submission;
  } catch (error) {
    if (error instanceof BrokerError) return submission;
    throw error;
  }
}

/** Whether those that start with `x-` still have their values. An annotation of the same name hides one from an editor. */
function keepsApplicationProperties({ annotations, applicationProperties }: Sections, headers: FieldTable): boolean {
  const hidden = tableOfPairs(annotations);
  return [...tableOfPairs(applicationProperties)].every(
    ([name, value]) => !name.startsWith('x-') || hidden.has(name) || isDeepStrictEqual(value, headers.get(name)),
  );
}

/** Leaves out what goes into the header and the annotations, which follow the properties anyway. */
function bareOf({ headers, deliveryMode, priority, expiration, ...others }: Properties): object {
  return { ...others, headers: new Map([...(headers ?? [])].filter(([name]) => !name.startsWith('x-'))) };
}
