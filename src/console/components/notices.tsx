import { useEffect, useState } from 'preact/hooks';

const SHOWN_FOR_MS = 6000;

let show: ((notice: { text: string }) => void) | undefined;

/** Shows a short-lived message that an action has succeeded. */
export function notify(text: string): void {
  show?.({ text });
}

export function Notices() {
  const [notice, setNotice] = useState<{ text: string }>();
  useEffect(() => {
    show = setNotice;
    const timer = setTimeout(() => setNotice(undefined), SHOWN_FOR_MS);
    return () => clearTimeout(timer);
  }, [notice]);
  return (
    <div class="notices" role="status">
      {notice && <p>{notice.text}</p>}
    </div>
  );
}
