import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Dialog } from '../components/dialog.tsx';
import { Facts } from '../components/page.tsx';
import { hrefBackTo, navigate } from './route.ts';
import type { Section } from './sections.ts';

function shouldIgnoreKey({ target, ctrlKey, metaKey, altKey }: KeyboardEvent): boolean {
  const isTyping = target instanceof Element && target.closest('input, textarea, select, dialog') !== null;
  return isTyping || ctrlKey || metaKey || altKey;
}

/** Listens for the keyboard shortcuts, and lists them on request. */
export function Shortcuts({ sections }: { sections: Section[] }) {
  const [isListed, setListed] = useState(false);
  const previousKey = useRef('');

  useLayoutEffect(() => {
    const onKeyDown = (event: KeyboardEvent): void => {
      if (shouldIgnoreKey(event)) return;
      const wanted = previousKey.current === 'g' && sections.find(({ key }) => key === event.key);
      previousKey.current = event.key;
      if (wanted) navigate(hrefBackTo(wanted.id));
      else if (event.key === '/') document.querySelector<HTMLElement>('input[type=search]')?.focus();
      else if (event.key === 'f') document.querySelector<HTMLElement>('.find-box input')?.focus();
      else if (event.key === '?') setListed(true);
      else return;
      event.preventDefault();
    };
    addEventListener('keydown', onKeyDown);
    return () => removeEventListener('keydown', onKeyDown);
  }, [sections]);

  const keys = [
    ['Filter the page', '/'],
    ['Find a message by its id', 'f'],
    ...sections.map(({ title, key }) => [title, 'g', key]),
  ];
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
