import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { Form, type FormValues } from './form.tsx';
import { notify } from './notices.tsx';

/** Uses the browser's own modal, which traps the focus, closes on Escape and then restores the focus. */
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

/** A button that opens a confirmation dialog before it acts. */
export function ActionButton({ label, title = label, confirm = label, variant, run, children }: ActionButtonProps) {
  const [isOpen, setOpen] = useState(false);
  const close = () => setOpen(false);
  const submit = async (formValues: FormValues): Promise<void> => {
    notify(await run(formValues));
    close();
  };
  return (
    <>
      <button type="button" class={variant} onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && (
        <Dialog title={title} onClose={close}>
          <Form action={confirm} isDangerous={variant?.includes('danger')} onSubmit={submit} onCancel={close}>
            {children}
          </Form>
        </Dialog>
      )}
    </>
  );
}
