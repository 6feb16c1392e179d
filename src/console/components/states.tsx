// Placeholders for content that is loading, missing or refused.
import type { ComponentChildren } from 'preact';
import { ApiError } from '../api/http.ts';
import type { Polled } from '../api/polling.ts';

export function Empty({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

const ADVICE: Record<number, string> = {
  0: 'Check that it is running and can be reached from here.',
  401: 'Ask an administrator for the tag or the permissions that this needs.',
  404: 'Check the name and the vhost. It may have been deleted.',
  500: 'The broker’s log has the details.',
};

export function ErrorMessage({ error }: { error: Error }) {
  return (
    <p class="banner bad" role="alert">
      <strong>{error.message}</strong> {error instanceof ApiError && ADVICE[error.status]}
    </p>
  );
}

/** While the broker is unreachable, its last data stays in view. Data that it refuses or has deleted is hidden. */
export function Loaded<Data>({ polled, children }: { polled: Polled<Data>; children(data: Data): ComponentChildren }) {
  const { data, error } = polled;
  const isWithdrawn = error instanceof ApiError && error.status >= 400 && error.status < 500;
  if (data === undefined && !error) return <p class="loading">Loading…</p>;
  return (
    <>
      {error && <ErrorMessage error={error} />}
      {data !== undefined && !isWithdrawn && children(data)}
    </>
  );
}
