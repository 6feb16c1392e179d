import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { type Entries, Form } from './form.tsx';
import { notify } from './notices.tsx';

/** The browser's own modal, which keeps the focus inside, closes on Escape and then gives the focus back. */
export function Dialog({ title, onClose, children }: { title: string; onClose(): void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClose}>
      <h2>{title}</h2>
      {children}
      <button type="button" class="quiet close" aria-label="Close" onClick={onClose}>
        ✕
      </button>
    </dialog>
  );
}

interface ActionProps {
  label: string;
  title?: string;
  /** The label of the button that confirms. */
  confirm?: string;
  look?: 'primary' | 'danger' | 'quiet' | 'quiet danger';
  /** Does it, and says what was done. */
  run(entries: Entries): Promise<string>;
  /** Fields to fill in, or what to know before confirming. */
  children: ComponentChildren;
}

/** A button that asks before it acts. */
export function Action({ label, title = label, confirm = label, look, run, children }: ActionProps) {
  const [isOpen, setOpen] = useState(false);
  const close = () => setOpen(false);
  const submit = async (entries: Entries): Promise<void> => {
    notify(await run(entries));
    close();
  };
  return (
    <>
      <button type="button" class={look} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && (
        <Dialog title={title} onClose={close}>
          <Form action={confirm} isDangerous={look?.includes('danger')} onSubmit={submit} onCancel={close}>
            {children}
          </Form>
        </Dialog>
      )}
    </>
  );
}
