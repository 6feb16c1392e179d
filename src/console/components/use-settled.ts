import { useEffect, useState } from 'preact/hooks';

const TYPING_PAUSE_MS = 200;

/** Follows `value` after a pause in the typing, for a request that is too costly for every key. `key` tells values apart. */
export function useSettled<Value>(key: string, value: Value): { key: string; value: Value } {
  const [settled, setSettled] = useState({ key, value });
  useEffect(() => {
    const timer = setTimeout(() => setSettled({ key, value }), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [key]);
  return settled;
}
