import { useEffect, useState } from 'preact/hooks';
import { credentials } from '../api/credentials.ts';
import { onApiEvent } from '../api/http.ts';
import { keepDraftsFor } from './drafts.ts';
import { Login } from './login.tsx';
import { Shell } from './shell.tsx';

export function App() {
  const [state, setState] = useState<'in' | 'out' | 'refused'>(credentials.authorization === null ? 'out' : 'in');
  const logOut = (): void => {
    credentials.forget();
    keepDraftsFor(undefined);
    // The next user may have other vhosts.
    history.replaceState(null, '', '#/');
    setState('out');
  };
  useEffect(() => {
    if (state !== 'in') return;
    return onApiEvent('refused', () => {
      credentials.forget();
      setState('refused');
    });
  }, [state]);
  if (state === 'in') return <Shell onLogOut={logOut} />;
  return <Login wasRefused={state === 'refused'} onLogIn={() => setState('in')} />;
}
