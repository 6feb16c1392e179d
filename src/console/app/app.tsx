import { useEffect, useState } from 'preact/hooks';
import { credentials } from '../api/credentials.ts';
import { onApiEvent } from '../api/http.ts';
import { Login } from './login.tsx';
import { Shell } from './shell.tsx';

export function App() {
  const [isLoggedIn, setLoggedIn] = useState(credentials.authorization !== null);
  const logOut = (): void => {
    credentials.forget();
    setLoggedIn(false);
  };
  useEffect(() => onApiEvent('refused', logOut), []);
  return isLoggedIn ? <Shell onLogOut={logOut} /> : <Login onLogIn={() => setLoggedIn(true)} />;
}
