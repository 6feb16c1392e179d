import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { errorOf } from '../api/http.ts';
import type { Table } from '../api/types.ts';
import { parsePairs } from './pairs.ts';
import { ErrorMessage } from './states.tsx';

/** What was entered in a form. */
export class FormValues {
  constructor(private readonly data: FormData) {}

  text(name: string): string {
    return String(this.data.get(name) ?? '');
  }

  isChecked(name: string): boolean {
    return this.data.has(name);
  }

  pairs(name: string): Table {
    return parsePairs(this.text(name));
  }
}

export interface FormProps {
  /** The label of the submit button. */
  action: string;
  isDangerous?: boolean;
  /** An error that this throws is shown in the form. */
  onSubmit(formValues: FormValues): unknown;
  onCancel?(): void;
  children?: ComponentChildren;
}

export function Form({ action, isDangerous, onSubmit, onCancel, children }: FormProps) {
  const [{ isBusy, error }, setState] = useState<{ isBusy?: boolean; error?: Error }>({});
  const submit = async (form: HTMLFormElement): Promise<void> => {
    setState({ isBusy: true });
    try {
      await onSubmit(new FormValues(new FormData(form)));
      setState({});
    } catch (thrown) {
      setState({ error: errorOf(thrown) });
    }
  };
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        if (!isBusy) submit(event.currentTarget);
      }}
    >
      {children}
      {error && <ErrorMessage error={error} />}
      <div class="actions">
        {onCancel && (
          <button type="button" onClick={onCancel}>
            Cancel
          </button>
        )}
        {/* A button that is really disabled would lose the focus. */}
        <button type="submit" class={isDangerous ? 'destructive' : 'primary'} aria-disabled={isBusy}>
          {action}
        </button>
      </div>
    </form>
  );
}
