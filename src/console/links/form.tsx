// Adds a shovel or an upstream, or replaces one.
import { useLayoutEffect } from 'preact/hooks';
import { exactJsonOf } from '../../message/exact-json.ts';
import { change, path, request } from '../api/http.ts';
import type { Table } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { NameField, TextField, useFieldValue } from '../components/fields.tsx';
import type { FormValues } from '../components/form.tsx';
import { nameText } from '../components/format.ts';
import { formatPairs } from '../components/pairs.ts';
import { PairsField } from '../components/pairs-field.tsx';
import type { Component, LinkParameter } from './link.ts';

interface Shape {
  readonly noun: string;
  readonly ends: { readonly title: string; readonly uriKey: string; readonly queueKey?: string }[];
  readonly suggestions: string[];
  readonly about: string;
}

export const SHAPES: Record<Component, Shape> = {
  shovel: {
    noun: 'shovel',
    ends: [
      { title: 'Source', uriKey: 'src-uri', queueKey: 'src-queue' },
      { title: 'Destination', uriKey: 'dest-uri', queueKey: 'dest-queue' },
    ],
    suggestions: [
      'src-exchange',
      'src-exchange-key',
      'dest-exchange',
      'dest-exchange-key',
      'ack-mode',
      'src-prefetch-count',
      'src-delete-after',
      'reconnect-delay',
    ],
    about: 'It starts at once, and takes every message out of its source queue.',
  },
  'federation-upstream': {
    noun: 'upstream',
    ends: [{ title: 'Upstream', uriKey: 'uri' }],
    suggestions: [
      'exchange',
      'queue',
      'max-hops',
      'prefetch-count',
      'reconnect-delay',
      'expires',
      'message-ttl',
      'ack-mode',
    ],
    about: 'It is used for each exchange and queue whose policy names it, with the key federation-upstream.',
  },
};

export function LinkButton({ component, present }: { component: Component; present?: LinkParameter }) {
  const { vhost } = useScope();
  const { noun, ends, suggestions, about } = SHAPES[component];
  const ownFields = ends.flatMap(({ uriKey, queueKey }) => [uriKey, queueKey]);
  const others = Object.entries(present?.value ?? {}).filter(([key]) => !ownFields.includes(key));
  const save = async (formValues: FormValues): Promise<string> => {
    const name = present?.name ?? formValues.text('name');
    // Asking for the parameter itself would bring its passwords.
    const all = await request<LinkParameter[]>('GET', path`link-parameters/${vhost}`);
    const stored = all.find((other) => other.component === component && other.name === name);
    if (stored && !present) throw new Error('That name is taken. Choose another.');
    if (!stored && present)
      throw new Error(`Someone has deleted this ${noun}. Nothing was saved. Add it again if you need it.`);
    if (stored && exactJsonOf(stored.value) !== formValues.text('seen'))
      throw new Error(`Someone has changed this ${noun}. Nothing was saved. Cancel, and edit it as it is now.`);
    const value: Table = formValues.pairs('settings');
    for (const { uriKey, queueKey } of ends) {
      value[uriKey] = urisIn(formValues, uriKey);
      if (queueKey && formValues.text(queueKey)) value[queueKey] = formValues.text(queueKey);
    }
    await change('PUT', path`parameters/${component}/${vhost}/${name}`, { value });
    return `Saved the ${noun} ${nameText(name)}.`;
  };
  return (
    <ActionButton
      label={present ? 'Edit' : `Add ${noun}`}
      title={present ? `Edit the ${noun} ${nameText(present.name)}` : `Add ${noun}`}
      confirm="Save"
      variant={present ? 'quiet' : undefined}
      run={save}
    >
      <p>
        {present
          ? 'The console is never told a link’s login or its URI’s query. Enter each address and login again.'
          : about}
      </p>
      {present ? <Seen value={present.value} /> : <TextField label="Name" name="name" required />}
      {ends.map((end) => (
        <EndFields key={end.uriKey} end={end} present={present?.value} />
      ))}
      <PairsField
        label="Other settings"
        name="settings"
        initial={formatPairs(Object.fromEntries(others))}
        suggestions={suggestions}
      />
    </ActionButton>
  );
}

/** Keeps the value that the edit began from, in the draft too. */
function Seen({ value }: { value: Table }) {
  const [seen, keep] = useFieldValue({ name: 'seen', initial: exactJsonOf(value) });
  useLayoutEffect(() => keep(seen), []);
  return <input type="hidden" name="seen" value={seen} />;
}

function EndFields({ end: { title, uriKey, queueKey }, present }: { end: Shape['ends'][number]; present?: Table }) {
  const here = path`amqp:///${useScope().vhost}`;
  return (
    <fieldset class="link-end" aria-label={title}>
      <div class="row">
        <TextField
          label={`${title} URI`}
          name={uriKey}
          required
          initial={present || !queueKey ? '' : here}
          placeholder="amqps://host/vhost"
          hint={present ? `Now ${[present[uriKey]].flat().join(' ')}` : 'Without a host, it is in this broker.'}
        />
        {queueKey && (
          <NameField
            kind="queue"
            label={`${title} queue`}
            name={queueKey}
            initial={present?.[queueKey] as string | undefined}
            hint="Or set an exchange below."
          />
        )}
      </div>
      <div class="row">
        <TextField label={`${title} user`} name={`${uriKey}-user`} placeholder="For another broker" />
        <TextField label={`${title} password`} name={`${uriKey}-password`} isSecret autocomplete="new-password" />
      </div>
    </fieldset>
  );
}

/** Spaces separate several URIs, which then share the login. */
function urisIn(formValues: FormValues, key: string): string | string[] {
  const [user, password] = [formValues.text(`${key}-user`), formValues.text(`${key}-password`)];
  const uris = formValues.text(key).trim().split(/\s+/);
  if (password && !user) throw new Error('A password is given without a user. Enter the user too.');
  if (user && uris.some((uri) => uri.includes('@')))
    throw new Error('The login is given twice. Take it out of the URI.');
  const login = user && (password ? path`${user}:${password}@` : path`${user}@`);
  const whole = uris.map((uri) => uri.replace('://', () => `://${login}`));
  return whole.length === 1 ? (whole[0] ?? '') : whole;
}
