import { credentials } from '../api/credentials.ts';
import { ApiError, request } from '../api/http.ts';
import { TextField } from '../components/fields.tsx';
import { Form, type FormValues } from '../components/form.tsx';

export function Login({ wasRefused, onLogIn }: { wasRefused: boolean; onLogIn(): void }) {
  const logIn = async (formValues: FormValues): Promise<void> => {
    credentials.keep(formValues.text('username'), formValues.text('password'));
    await request('GET', 'whoami').catch((error) => {
      credentials.forget();
      throw error instanceof ApiError && error.status === 401 ? new Error(adviceOn(error)) : error;
    });
    onLogIn();
  };
  return (
    <main class="login">
      <div class="card">
        <img src="icon.svg" alt="" width="44" height="44" />
        <h1>Log in to Leveret</h1>
        {wasRefused && (
          <p class="banner warn" role="status">
            <strong>The broker no longer accepts your log-in.</strong> Its password was changed, or its user was
            deleted. Log in again to go on where you were.
          </p>
        )}
        <Form action="Log in" onSubmit={logIn}>
          <TextField label="Username" name="username" autocomplete="username" required autofocus />
          <TextField label="Password" name="password" isSecret autocomplete="current-password" />
        </Form>
      </div>
      <p class="muted">
        A new broker has the user <code>guest</code>, with the password <code>guest</code>.
      </p>
    </main>
  );
}

function adviceOn({ isBadLogin }: ApiError): string {
  return isBadLogin
    ? 'The username or password is wrong, or this user may log in only from the broker’s own machine.'
    : 'This user may not use the console. Ask an administrator for the tag “management”.';
}
