// The messages that the user has selected.
import { useState } from 'preact/hooks';
import type { Message } from '../api/types.ts';
import { drafts } from '../app/drafts.ts';
import { pageKey } from '../app/route.ts';
import { search } from '../messages/search.ts';

const CHECKED_PER_REQUEST = 500;

/** An id alone is not enough, because ids start again in a queue that is declared again, and may after a restart. */
export type MessageKey = Pick<Message, 'id' | 'arrived_at'>;

export interface Selection {
  readonly keys: MessageKey[];
  has(message: MessageKey): boolean;
  toggle(message: MessageKey): void;
  add(messages: MessageKey[]): void;
  remove(messages: MessageKey[]): void;
  clear(): void;
}

const isAmong = (keys: MessageKey[], { id, arrived_at }: MessageKey): boolean =>
  keys.some((key) => key.id === id && key.arrived_at === arrived_at);

/** A selection outlasts paging and leaving the page. It belongs to one filter, so that no selected message is hidden. */
export function useSelection(filter: string): Selection {
  const [, setTurn] = useState(0);
  const draftKey = `${pageKey()}selection`;
  const keys: MessageKey[] = JSON.parse(drafts.get(draftKey)?.get(filter) ?? '[]');
  const set = (to: MessageKey[]): void => {
    drafts.set(draftKey, new Map([[filter, JSON.stringify(to, ['id', 'arrived_at'])]]));
    setTurn((turn) => turn + 1);
  };
  const has = (message: MessageKey): boolean => isAmong(keys, message);
  const others = (messages: MessageKey[]) => keys.filter((key) => !isAmong(messages, key));
  const add = (messages: MessageKey[]) => set([...others(messages), ...messages]);
  const remove = (messages: MessageKey[]) => set(others(messages));
  return {
    keys,
    has,
    add,
    remove,
    toggle: (message) => (has(message) ? remove : add)([message]),
    clear: () => set([]),
  };
}

/** Throws if another message now has the id of a selected one. A message that has merely left does no harm. */
export async function checkSelected(target: string, keys: MessageKey[], partition: number | undefined): Promise<void> {
  if (keys.length === 0) return;
  const asked = {
    ids: keys.map(({ id }) => id),
    partition,
    count: CHECKED_PER_REQUEST,
    truncate: 0,
    typed_headers: false,
  };
  let cursor: string | undefined;
  do {
    const { items, next } = await search(target, { ...asked, cursor });
    if (!items.every((message) => isAmong(keys, message))) {
      throw new Error(
        'The selected messages are gone, and others now have their ids. Nothing was done. Clear the selection, and select again.',
      );
    }
    cursor = next ?? undefined;
  } while (cursor);
}
