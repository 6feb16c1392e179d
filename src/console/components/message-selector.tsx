import type { ComponentChildren } from 'preact';
import { replaceQuery } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { Empty } from './states.tsx';

interface MessageSelectorProps<Item> {
  items: Item[];
  idOf(item: Item): string;
  summary(item: Item): ComponentChildren;
  detail(item: Item): ComponentChildren;
  empty: ComponentChildren;
  /** The text to show if the message in the URL no longer exists. */
  missingText: string;
  /** The items in which to look for the chosen message, which may have left the list. */
  allItems?: Item[];
  /** Gives each message a tick box, which Space toggles too. */
  selection?: NoInfer<{ has(item: Item): boolean; toggle(item: Item): void }> | undefined;
}

const STEPS: Record<string, number> = { ArrowUp: -1, ArrowDown: 1 };

/** A list of messages beside the chosen one's details. The list is one tab stop, and arrow keys move within it. */
export function MessageSelector<Item>({
  items,
  idOf,
  summary,
  detail,
  empty,
  missingText,
  allItems = items,
  selection,
}: MessageSelectorProps<Item>) {
  const wanted = useScope().query.message;
  const chosen = wanted === undefined ? items[0] : allItems.find((item) => idOf(item) === wanted);
  if (items.length === 0) return <>{empty}</>;
  const tabStop = items.find((item) => item === chosen) ?? items[0];

  const step = (event: KeyboardEvent & { currentTarget: HTMLElement }, index: number): void => {
    const by = STEPS[event.key];
    if (by === undefined) return;
    event.preventDefault();
    const next = event.currentTarget.parentElement?.children[index + by];
    if (!(next instanceof HTMLElement)) return;
    next.focus();
    next.click();
  };
  return (
    <div class="selector">
      <div role="listbox" aria-label="Messages">
        {items.map((item, index) => (
          <button
            key={idOf(item)}
            type="button"
            role="option"
            aria-selected={item === chosen}
            tabIndex={item === tabStop ? 0 : -1}
            aria-checked={selection?.has(item)}
            onClick={({ target }) => {
              if (target instanceof Element && target.matches('.tick')) selection?.toggle(item);
              replaceQuery({ message: idOf(item) });
            }}
            onKeyDown={(event) => step(event, index)}
            onKeyUp={({ key }) => key === ' ' && selection?.toggle(item)}
          >
            {selection && <span class="tick" />}
            {summary(item)}
          </button>
        ))}
      </div>
      {chosen ? detail(chosen) : <Empty title="That message is no longer here">{missingText}</Empty>}
    </div>
  );
}
