import { useState } from 'preact/hooks';
import { errorOf } from '../api/errors.ts';
import { notifyOfFailure } from './notices.tsx';

interface InstantButtonProps {
  label: string;
  variant?: 'primary' | undefined;
  run(): Promise<unknown>;
}

/** A button that acts without a dialog, and only once for a double click. */
export function InstantButton({ label, variant, run }: InstantButtonProps) {
  const [isBusy, setBusy] = useState(false);
  const act = async ({ detail: clickCount }: MouseEvent): Promise<void> => {
    if (isBusy || clickCount > 1) return;
    setBusy(true);
    await run().catch((error) => notifyOfFailure(label, errorOf(error)));
    setBusy(false);
  };
  return (
    <button type="button" class={variant} aria-disabled={isBusy} onClick={act}>
      {label}
    </button>
  );
}
