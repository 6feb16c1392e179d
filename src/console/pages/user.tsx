import type { UserConsequences } from '../../core/consequences/answers.ts';
import { PermissionsCard } from '../admin/permissions.tsx';
import { Badges, TagsField, tagsIn } from '../admin/tags.tsx';
import { TopicPermissionsCard } from '../admin/topic-permissions.tsx';
import { conditionOf, Versioned } from '../admin/versioned.tsx';
import { change, changeOwnAccount, guardedUserPath, path, request } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { User } from '../api/types.ts';
import { hrefBackTo, navigate } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { TextField } from '../components/fields.tsx';
import { type FormValues, useFormValues } from '../components/form.tsx';
import { nameText } from '../components/format.ts';
import { Heading } from '../components/page.tsx';
import { Loaded } from '../components/states.tsx';
import { Line, Links, Preview } from '../consequences/preview.tsx';
import { DisconnectionLines } from '../consequences/rights.tsx';

export function UserPage({ name }: { name: string }) {
  const polled = useApi<User>(path`users/${name}`);
  const user = polled.data;
  return (
    <>
      <Heading
        title={nameText(name)}
        within="users"
        about={user?.tags.length ? <Badges labels={user.tags} /> : undefined}
      >
        {user && (
          <>
            <EditUser name={name} />
            <DeleteUser name={name} />
          </>
        )}
      </Heading>
      <Loaded polled={polled}>
        {() => (
          <>
            <PermissionsCard user={name} />
            <TopicPermissionsCard user={name} />
          </>
        )}
      </Loaded>
    </>
  );
}

function EditUser({ name }: { name: string }) {
  const isSelf = useScope().user.name === name;
  const target = path`users/${name}`;
  const save = async (formValues: FormValues): Promise<string> => {
    const [password, tags, condition] = [
      formValues.text('password'),
      tagsIn(formValues),
      conditionOf(formValues, target),
    ];
    if (password === '') {
      // A PUT without a password or a hash would remove the user's password.
      const { password_hash, hashing_algorithm } = await request<User>('GET', target);
      await change('PUT', guardedUserPath(name), { tags, password_hash, hashing_algorithm }, condition);
    } else if (isSelf) await changeOwnAccount(name, { password, tags }, condition);
    else await change('PUT', guardedUserPath(name), { password, tags }, condition);
    return `Saved the user ${nameText(name)}.`;
  };
  return (
    <ActionButton label="Edit user" confirm="Save" run={save}>
      <Versioned<User>
        target={target}
        subject="this user"
        show={({ tags }) => (
          <>
            a user with the tags <Badges labels={tags} />
          </>
        )}
      >
        {(user) => (
          <>
            <TagsField tags={user?.tags} />
            {isSelf && <DemotionWarning />}
            <TextField
              label="New password"
              name="password"
              isSecret
              autocomplete="new-password"
              hint="Leave it empty to keep the present one. Connections that are open stay open."
            />
          </>
        )}
      </Versioned>
    </ActionButton>
  );
}

function DemotionWarning() {
  const formValues = useFormValues();
  if (formValues.all('offered tags').length === 0 || tagsIn(formValues).includes('administrator')) return null;
  return (
    <p class="banner warn" role="status">
      <strong>This is you.</strong> Without the tag “administrator” you lose this page at once, and only another
      administrator can give it back.
    </p>
  );
}

function DeleteUser({ name }: { name: string }) {
  const isSelf = useScope().user.name === name;
  const remove = async (): Promise<string> => {
    await change('DELETE', guardedUserPath(name));
    navigate(hrefBackTo('users'));
    return `Deleted the user ${nameText(name)}.`;
  };
  return (
    <ActionButton label="Delete" title={`Delete ${nameText(name)}?`} variant="danger" run={remove}>
      <p>This deletes the user and its permissions permanently.</p>
      <Preview<UserConsequences> verb="DELETE" target={guardedUserPath(name)}>
        {({ disconnections, links }) => (
          <>
            {isSelf && (
              <Line tone="bad">
                <strong>This is you:</strong> you will be logged out.
              </Line>
            )}
            {links.count > 0 && (
              <Line tone="warn">
                Links that act as this user lose their rights in this broker: <Links of={links} />.
              </Line>
            )}
            {disconnections.length === 0 && <Line>It closes no connections.</Line>}
            {disconnections.map((disconnection) => (
              <DisconnectionLines key={disconnection.vhost} of={disconnection} />
            ))}
          </>
        )}
      </Preview>
    </ActionButton>
  );
}
