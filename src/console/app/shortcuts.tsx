import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Dialog } from '../parts/dialog.tsx';
import { Facts } from '../parts/page.tsx';
import { go, hrefTo } from './route.ts';
import type { Section } from './sections.ts';

function isForSomethingElse({ target, ctrlKey, metaKey, altKey }: KeyboardEvent): boolean {
  const isTyping = target instanceof Element && target.closest('input, textarea, select, dialog') !== null;
  return isTyping || ctrlKey || metaKey || altKey;
}

/** Listens for the keyboard shortcuts, and lists them on request. */
export function Shortcuts({ sections }: { sections: Section[] }) {
  const [isListed, setListed] = useState(false);
  const previousKey = useRef('');

  useLayoutEffect(() => {
    const obey = (event: KeyboardEvent): void => {
      if (isForSomethingElse(event)) return;
      const wanted = previousKey.current === 'g' && sections.find(({ key }) => key === event.key);
      previousKey.current = event.key;
      if (wanted) go(hrefTo(wanted.id));
      else if (event.key === '/') document.querySelector<HTMLElement>('input[type=search]')?.focus();
      else if (event.key === '?') setListed(true);
      else return;
      event.preventDefault();
    };
    addEventListener('keydown', obey);
    return () => removeEventListener('keydown', obey);
  }, [sections]);

  const keys = [['Filter the page', '/'], ...sections.map(({ title, key }) => [title, 'g', key])];
  return (
    <>
      <button type="button" class="quiet" aria-label="Keyboard shortcuts" onClick={() => setListed(true)}>
        <kbd>?</kbd>
      </button>
      {isListed && (
        <Dialog title="Keyboard shortcuts" onClose={() => setListed(false)}>
          <Facts
            of={keys.map(([title = '', ...strokes]) => [title, strokes.map((key) => <kbd key={key}>{key}</kbd>)])}
          />
        </Dialog>
      )}
    </>
  );
}
