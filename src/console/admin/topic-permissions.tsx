import { ApiError, change, path } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { Exchange, Permission } from '../api/types.ts';
import { ActionButton } from '../components/dialog.tsx';
import { TextField, VhostField } from '../components/fields.tsx';
import { type FormValues, useFormValues } from '../components/form.tsx';
import { nameText } from '../components/format.ts';
import { Name } from '../components/name.tsx';
import { Card, Pairs } from '../components/page.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { type Column, DataTable } from '../components/table.tsx';
import { Frame, Line, Named } from '../consequences/preview.tsx';
import { Allowed } from './permissions.tsx';
import { conditionOf, Versioned } from './versioned.tsx';

type TopicPermission = Omit<Permission, 'configure'> & { exchange: string };
type Place = Pick<TopicPermission, 'vhost' | 'exchange'>;

const RIGHTS = [
  { right: 'write', title: 'Write', verb: 'publish', hint: 'The routing keys that it may publish with.' },
  { right: 'read', title: 'Read', verb: 'bind', hint: 'The routing keys that it may bind with.' },
] as const;

const COLUMNS: Column<TopicPermission>[] = [
  { title: 'Vhost', cell: ({ vhost }) => <Name of={vhost} /> },
  { title: 'Exchange', cell: ({ exchange }) => <Name of={exchange} /> },
  ...RIGHTS.map(({ right, title }) => ({
    title,
    cell: (permission: TopicPermission) => <Allowed pattern={permission[right]} />,
  })),
  {
    title: 'Actions',
    variant: 'controls',
    cell: (permission) => (
      <>
        <SetTopicPermission user={permission.user} place={permission} />
        <ClearTopicPermission permission={permission} />
      </>
    ),
  },
];

export function TopicPermissionsCard({ user }: { user: string }) {
  const polled = useApi<TopicPermission[]>(path`users/${user}/topic-permissions`);
  return (
    <Card title="Topic permissions" actions={<SetTopicPermission user={user} />}>
      <Loaded polled={polled}>
        {(items) =>
          items.length > 0 ? (
            <DataTable columns={COLUMNS} items={items} keyOf={({ vhost, exchange }) => path`${vhost}/${exchange}`} />
          ) : (
            <Empty title="No topic permissions">
              The user may use any routing key. Set one to limit its keys on a topic exchange.
            </Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

const placeIn = (formValues: FormValues): Place => ({
  vhost: formValues.text('vhost'),
  exchange: formValues.text('exchange'),
});

/** A permission that exists has fields of its own, so that naming its exchange shows its patterns. */
const patternIn = (formValues: FormValues, right: string): string =>
  formValues.text(`${right} ${formValues.text('shown')}`);

function SetTopicPermission({ user, place }: { user: string; place?: Place }) {
  const permit = async (formValues: FormValues): Promise<string> => {
    const { vhost, exchange } = place ?? placeIn(formValues);
    const target = path`topic-permissions/${vhost}/${user}`;
    const [write, read] = RIGHTS.map(({ right }) => patternIn(formValues, right));
    await change('PUT', target, { exchange, write, read }, conditionOf(formValues, target));
    return `Set the topic permission of ${nameText(user)} on ${nameText(exchange)}.`;
  };
  return (
    <ActionButton
      label={place ? 'Edit' : 'Set topic permission'}
      title={`Topic permission of ${nameText(user)}`}
      confirm="Save"
      variant={place && 'quiet'}
      run={permit}
    >
      {place ? (
        <p>
          On <Name of={place.exchange} /> in the vhost <Name of={place.vhost} />.
        </p>
      ) : (
        <div class="row">
          <VhostField />
          <TextField label="Exchange" name="exchange" required />
        </div>
      )}
      <TopicFields user={user} place={place} />
    </ActionButton>
  );
}

function TopicFields({ user, place: fixedPlace }: { user: string; place: Place | undefined }) {
  const formValues = useFormValues();
  const place = fixedPlace ?? placeIn(formValues);
  if (place.vhost === '') return null;
  const show = (all: TopicPermission[]) =>
    all.map(({ exchange, write, read }) => (
      <div key={exchange}>
        <Pairs of={{ exchange, write, read }} />
      </div>
    ));
  return (
    <Versioned<TopicPermission[]>
      target={path`topic-permissions/${place.vhost}/${user}`}
      subject="its topic permissions"
      show={show}
      mayAddAgain
    >
      {(all) => {
        const present = all?.find(({ exchange }) => exchange === place.exchange);
        const shown = present ? path`${place.vhost}/${place.exchange}` : 'new';
        return (
          <>
            <input type="hidden" name="shown" value={shown} />
            <p class="muted">
              Each is a regular expression, in which {'{username}'} and {'{vhost}'} stand for those names.
            </p>
            {RIGHTS.map(({ right, title, hint }) => (
              <TextField
                key={right + shown}
                label={title}
                name={`${right} ${shown}`}
                hint={hint}
                initial={present?.[right] ?? '.*'}
              />
            ))}
            {place.exchange !== '' && <TopicEffects {...place} />}
          </>
        );
      }}
    </Versioned>
  );
}

function TopicEffects({ vhost, exchange }: Place) {
  const formValues = useFormValues();
  const { data, error } = useApi<Pick<Exchange, 'type'>>(path`exchanges/${vhost}/${exchange}?columns=type`);
  return (
    <Frame>
      {error instanceof ApiError && error.status === 404 && (
        <Line tone="warn">
          There is no exchange <Named name={exchange} /> yet. Check the name.
        </Line>
      )}
      {data && data.type !== 'topic' && (
        <Line tone="warn">
          It has no effect: <Named name={exchange} /> is a {data.type} exchange, and only topic exchanges check keys.
        </Line>
      )}
      {RIGHTS.map(({ right, verb }) => {
        const pattern = patternIn(formValues, right);
        return pattern === '' ? (
          <Line key={right} tone="warn">
            The user can {verb} with no key at all.
          </Line>
        ) : (
          <Line key={right}>
            The user can {verb} only with keys that match <code>{pattern}</code>.
          </Line>
        );
      })}
      <Line>Bindings that exist stay, whatever their keys.</Line>
    </Frame>
  );
}

function ClearTopicPermission({ permission: { user, vhost, exchange } }: { permission: TopicPermission }) {
  const clear = async (): Promise<string> => {
    // Without an exchange, the path would name all of the user's topic permissions in the vhost.
    if (exchange === '')
      throw new Error(
        'This one names no exchange, and has no effect. Remove it with “leveret ctl clear_topic_permissions”.',
      );
    await change('DELETE', path`topic-permissions/${vhost}/${user}/${exchange}`);
    return `Removed the topic permission of ${nameText(user)} on ${nameText(exchange)}.`;
  };
  return (
    <ActionButton label="Remove" title="Remove this topic permission?" variant="quiet danger" run={clear}>
      <p>
        This widens its rights: <Name of={user} /> will be able to use every routing key on <Name of={exchange} />.
      </p>
    </ActionButton>
  );
}
