import { useEffect, useState } from 'preact/hooks';
import { ApiError } from '../api/errors.ts';

const SHOWN_FOR_MS = 6000;

interface Notice {
  readonly text: string;
  readonly isFailure?: boolean;
}

let show: ((notice: Notice) => void) | undefined;

/** Shows a short-lived message that an action has succeeded. */
export function notify(text: string): void {
  show?.({ text });
}

/** For an action whose form is no longer in view. The message stays until it is dismissed. */
export function notifyOfFailure(action: string, error: Error): void {
  show?.({ text: `${action}: ${error.message} ${error instanceof ApiError ? error.advice : ''}`, isFailure: true });
}

export function Notices() {
  const [success, setSuccess] = useState<Notice>();
  const [failure, setFailure] = useState<Notice>();
  show = (notice) => (notice.isFailure ? setFailure(notice) : setSuccess(notice));
  useEffect(() => {
    const timer = setTimeout(() => setSuccess(undefined), SHOWN_FOR_MS);
    return () => clearTimeout(timer);
  }, [success]);
  return (
    <div class="notices" role="status">
      {failure && (
        <p>
          {failure.text}{' '}
          <button type="button" onClick={() => setFailure(undefined)}>
            Dismiss
          </button>
        </p>
      )}
      {success && <p>{success.text}</p>}
    </div>
  );
}
