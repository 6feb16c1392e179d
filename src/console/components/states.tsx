// Placeholders for content that is loading, missing or refused.
import { type ComponentChildren, createContext } from 'preact';
import { useContext } from 'preact/hooks';
import { ApiError, UnknownOutcome } from '../api/errors.ts';
import type { Polled } from '../api/polling.ts';
import { formatTime } from './format.ts';

/** Whether the banner above the page already says that the broker is out of reach. */
export const OutageContext = createContext(false);

export function Empty({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

/** `staleSinceMs` dates what follows the message, and dims it. */
export function ErrorMessage({ error, staleSinceMs }: { error: Error; staleSinceMs?: number | undefined }) {
  const tone = error instanceof UnknownOutcome ? 'warn' : 'bad';
  return (
    <p class={`banner ${tone} ${staleSinceMs ? 'dims' : ''}`} role="alert">
      <strong>{error.message}</strong> {staleSinceMs && `What follows is from ${formatTime(staleSinceMs)}. `}
      {error instanceof ApiError && error.advice}
    </p>
  );
}

/** While the broker cannot answer, its last data stays in view. Data that it refuses or has deleted is hidden. */
export function Loaded<Data>({ polled, children }: { polled: Polled<Data>; children(data: Data): ComponentChildren }) {
  const { data, error, atMs } = polled;
  const isOutage = useContext(OutageContext);
  const isTemporary = error instanceof ApiError && (error.status === 0 || error.status >= 500);
  const isShown = data !== undefined && (!error || isTemporary);
  const isExplained = !error || (isOutage && isTemporary);
  if (!isShown && isExplained) return <p class="loading">{isOutage ? 'Waiting for the broker…' : 'Loading…'}</p>;
  return (
    <>
      {error && !isExplained && <ErrorMessage error={error} staleSinceMs={isShown ? atMs : undefined} />}
      {isShown && children(data)}
    </>
  );
}
