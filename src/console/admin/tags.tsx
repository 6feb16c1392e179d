import { CheckField } from '../components/fields.tsx';
import type { FormValues } from '../components/form.tsx';
import { nameText } from '../components/format.ts';
import { Name } from '../components/name.tsx';
import { Badge } from '../components/page.tsx';

const TAGS = new Map([
  ['management', 'logs in here, and uses its own vhosts'],
  ['policymaker', 'also changes policies'],
  ['monitoring', 'also sees all connections and nodes'],
  ['administrator', 'does everything, with users and vhosts too'],
  ['impersonator', 'publishes under any user id'],
]);

const PREFIX = 'tag ';

/** A tag that means nothing to the broker is offered only to a user who has it, so that saving keeps it. */
export function TagsField({ tags = [] }: { tags?: string[] | undefined }) {
  const offered = [...new Set([...TAGS.keys(), ...tags])];
  return (
    <fieldset class="field">
      <legend>Tags</legend>
      {offered.map((tag) => (
        <CheckField
          key={tag}
          label={TAGS.has(tag) ? `${tag}: ${TAGS.get(tag)}` : nameText(tag)}
          name={PREFIX + tag}
          initial={tags.includes(tag)}
        />
      ))}
      {offered.map((tag) => (
        <input key={tag} type="hidden" name="offered tags" value={tag} />
      ))}
      <small>An application needs none.</small>
    </fieldset>
  );
}

export const tagsIn = (formValues: FormValues): string[] =>
  formValues.all('offered tags').filter((tag) => formValues.isChecked(PREFIX + tag));

export function Badges({ labels }: { labels: string[] | undefined }) {
  if (labels?.length === 0) return <span class="muted">none</span>;
  return (
    <>
      {labels?.map((label) => (
        <Badge key={label}>
          <Name of={label} />
        </Badge>
      ))}
    </>
  );
}
