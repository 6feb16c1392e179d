import { exactJsonOf } from '../message/exact-json.ts';
import { mapInTurns, type TurnClock } from '../runtime/turns.ts';

/** Encodes a list, or the `items` of a page, in turns, because either may come to many megabytes. */
export async function encodeAnswer(nowMs: TurnClock, answer: unknown): Promise<Buffer<ArrayBuffer>> {
  if (Array.isArray(answer)) return encodeList(nowMs, '[', answer, ']');
  const { items, ...counts } = Object(answer);
  if (!Array.isArray(items) || !('page' in counts)) return Buffer.from(jsonTextOf(answer));
  return encodeList(nowMs, `${jsonTextOf(counts).slice(0, -1)},"items":[`, items, ']}');
}

async function encodeList(
  nowMs: TurnClock,
  start: string,
  items: unknown[],
  end: string,
): Promise<Buffer<ArrayBuffer>> {
  const encoded = await mapInTurns(nowMs, items.entries(), ([index, item]) =>
    Buffer.from((index > 0 ? ',' : '') + jsonTextOf(item)),
  );
  return Buffer.concat([Buffer.from(start), ...encoded, Buffer.from(end)]);
}

function jsonTextOf(value: unknown): string {
  try {
    return JSON.stringify(value);
  } catch {
    // An argument is a bigint. That is rare, and the exact writer is too slow for long lists.
    return exactJsonOf(value);
  }
}
