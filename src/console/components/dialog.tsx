import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { drafts } from '../app/drafts.ts';
import { pageKey } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { Form, type FormValues } from './form.tsx';
import { notify } from './notices.tsx';

interface DialogProps {
  title: string;
  /** Whether it must stay open, because closing it would look like cancelling what is under way. */
  isLocked?: boolean;
  onClose(): void;
  children: ComponentChildren;
}

/** Uses the browser's own modal, which traps the focus, closes on Escape and then restores the focus. */
export function Dialog({ title, isLocked, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  // Back and Forward work behind a modal. They change the query, and with it what the dialog would act on.
  const { query } = useScope();
  const [firstQuery] = useState(query);
  useLayoutEffect(() => {
    if (query !== firstQuery) onClose();
  }, [query]);
  // A browser lets a page refuse only the first Escape, so a locked dialog is opened again instead.
  const onClosed = (): void => {
    if (!dialog.current?.isConnected) return;
    if (isLocked) dialog.current.showModal();
    else onClose();
  };
  return (
    <dialog ref={dialog} aria-label={title} onClose={onClosed}>
      <h2>{title}</h2>
      {children}
      {!isLocked && (
        <button type="button" class="quiet close" aria-label="Close the dialog" onClick={onClose}>
          ✕
        </button>
      )}
    </dialog>
  );
}

interface ActionButtonProps {
  label: string;
  title?: string;
  /** The label of the button that confirms. */
  confirm?: string;
  variant?: 'primary' | 'danger' | 'quiet' | 'quiet danger';
  /** Performs the action, and returns a message that says what was done. */
  run(formValues: FormValues): Promise<string>;
  /** The dialog's content: fields to fill in, or a warning. */
  children: ComponentChildren;
}

/**
 * A button that opens a confirmation dialog before it acts. Closing the dialog discards what was entered. Leaving the
 * page keeps it for the next time, by the dialog's title, unless the action is dangerous.
 */
export function ActionButton({ label, title = label, confirm = label, variant, run, children }: ActionButtonProps) {
  const [draftKey, setDraftKey] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  const isDangerous = variant?.includes('danger');
  const close = (): void => {
    drafts.delete(draftKey ?? '');
    setDraftKey(undefined);
  };
  const submit = async (formValues: FormValues): Promise<void> => {
    notify(await run(formValues));
    close();
  };
  return (
    <>
      <button type="button" class={variant} onClick={() => setDraftKey(pageKey() + title)}>
        {label}
      </button>
      {draftKey && (
        <Dialog title={title} isLocked={isBusy} onClose={close}>
          <Form
            action={confirm}
            isDangerous={isDangerous}
            draftKey={isDangerous ? undefined : draftKey}
            onSubmit={submit}
            onCancel={close}
            onBusy={setBusy}
          >
            {children}
          </Form>
        </Dialog>
      )}
    </>
  );
}
