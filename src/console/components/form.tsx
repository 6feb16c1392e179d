import { type ComponentChildren, createContext } from 'preact';
import { useContext, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { errorOf, UnknownOutcome } from '../api/errors.ts';
import type { Table } from '../api/types.ts';
import { type Draft, drafts } from '../app/drafts.ts';
import { notifyOfFailure } from './notices.tsx';
import { parsePairs } from './pairs.ts';
import { ErrorMessage } from './states.tsx';

/** What was entered in a form. */
export class FormValues {
  private readonly entries: [name: string, value: string][];

  /** `FormData` would replace the bytes of a name that is not UTF-8. */
  constructor(form: HTMLFormElement | null) {
    const controls = [...(form?.querySelectorAll<HTMLInputElement>('input, select, textarea') ?? [])];
    this.entries = controls
      .filter(({ name, type, checked }) => name && (checked || (type !== 'checkbox' && type !== 'radio')))
      .map(({ name, value, dataset }) => [name, dataset.exact ?? value]);
  }

  text(name: string): string {
    return this.all(name)[0] ?? '';
  }

  all(name: string): string[] {
    return this.entries.flatMap(([each, value]) => (each === name ? [value] : []));
  }

  isChecked(name: string): boolean {
    return this.all(name).length > 0;
  }

  pairs(name: string): Table {
    return parsePairs(this.text(name));
  }

  equals(other: FormValues): boolean {
    return JSON.stringify(this.entries) === JSON.stringify(other.entries);
  }
}

interface FormState {
  readonly values: FormValues;
  readonly draft?: Draft | undefined;
  /** A field calls this when its value has changed. */
  noteInput(name: string, value: string | undefined): void;
  /** Keeps the form from being submitted, until the returned function is called. */
  hold(): () => void;
}

export const FormContext = createContext<FormState>({
  values: new FormValues(null),
  noteInput: () => {},
  hold: () => () => {},
});

/** What the surrounding form holds now, for showing what submitting it would do. */
export const useFormValues = (): FormValues => useContext(FormContext).values;

/** Keeps the surrounding form from being submitted, as while its consequences are still being looked up. */
export function useHold(isHeld: boolean): void {
  const { hold } = useContext(FormContext);
  useLayoutEffect(() => (isHeld ? hold() : undefined), [isHeld]);
}

export interface FormProps {
  /** The label of the submit button. */
  action: string;
  isDangerous?: boolean;
  /** With a key, what is entered is still there after going to another page and back. */
  draftKey?: string | undefined;
  /** An error that this throws is shown in the form. */
  onSubmit(formValues: FormValues): unknown;
  onCancel?(): void;
  /** For a dialog that stays open while its action is under way. The form then says why. */
  onBusy?(isBusy: boolean): void;
  children?: ComponentChildren;
}

export function Form({ action, isDangerous, draftKey, onSubmit, onCancel, onBusy, children }: FormProps) {
  const form = useRef<HTMLFormElement>(null);
  const [{ isBusy, error }, setOutcome] = useState<{ isBusy?: boolean; error?: Error }>({});
  const [holdCount, setHoldCount] = useState(0);
  const [values, setValues] = useState(() => new FormValues(null));
  // State changes only at the next render, and a second submit may come before that.
  const isUnderWay = useRef(false);

  const readValues = (): void => {
    const present = new FormValues(form.current);
    setValues((before) => (before.equals(present) ? before : present));
  };
  useLayoutEffect(readValues, []);
  const state = useMemo(
    (): FormState => ({
      values,
      draft: draftKey === undefined ? undefined : drafts.get(draftKey),
      noteInput(name, value) {
        if (draftKey && value !== undefined) drafts.set(draftKey, (drafts.get(draftKey) ?? new Map()).set(name, value));
        queueMicrotask(readValues);
      },
      hold() {
        setHoldCount((count) => count + 1);
        return () => setHoldCount((count) => count - 1);
      },
    }),
    [values, draftKey],
  );

  const submit = async (element: HTMLFormElement): Promise<void> => {
    const report = (outcome: { isBusy?: boolean; error?: Error }): void => {
      isUnderWay.current = outcome.isBusy === true;
      setOutcome(outcome);
      onBusy?.(isUnderWay.current);
    };
    report({ isBusy: true });
    try {
      await onSubmit(new FormValues(element));
      report({});
    } catch (thrown) {
      report({ error: errorOf(thrown) });
      if (!element.isConnected) notifyOfFailure(action, errorOf(thrown));
    }
  };
  return (
    <form
      ref={form}
      aria-busy={isBusy}
      onInput={readValues}
      // An action may be over before a held key repeats, or before the second click of a double click.
      onKeyDown={(event) => event.key === 'Enter' && event.repeat && event.preventDefault()}
      onSubmit={(event) => {
        event.preventDefault();
        if (!isUnderWay.current && holdCount === 0) submit(event.currentTarget);
      }}
    >
      <FormContext.Provider value={state}>{children}</FormContext.Provider>
      {error && <ErrorMessage error={error} />}
      <div class="actions">
        {isBusy && onBusy && <span class="muted">Under way. It cannot be taken back.</span>}
        {onCancel && !isBusy && (
          <button type="button" onClick={onCancel}>
            {error instanceof UnknownOutcome ? 'Close' : 'Cancel'}
          </button>
        )}
        {/* A button that is really disabled would lose the focus. */}
        <button
          type="submit"
          class={isDangerous ? 'destructive' : 'primary'}
          aria-disabled={isBusy || holdCount > 0}
          onClick={(event) => event.detail > 1 && event.preventDefault()}
        >
          {error instanceof UnknownOutcome ? `${action} again` : action}
        </button>
      </div>
    </form>
  );
}
