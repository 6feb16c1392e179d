import type { ImportChange, ImportConsequences, Sample } from '../../core/consequences/answers.ts';
import { useScope } from '../app/scope.ts';
import { counted, formatCount } from '../components/format.ts';
import { LossConsent, LossLines } from './policy.tsx';
import { Line, Named, Some } from './preview.tsx';

export function ImportReport({
  answer: { added, changed, kept, unchanged, notes, losses },
}: {
  answer: ImportConsequences;
}) {
  const { user } = useScope();
  const own = changed.users?.items.find(({ name }) => name === user.name);
  const doesNothing = Object.keys({ ...added, ...changed }).length === 0;
  return (
    <>
      {losses.map((lost) => (
        <LossLines key={lost.vhost} losses={lost} vhost={lost.vhost} />
      ))}
      {own && (
        <Line tone="bad">
          <strong>It changes your own {own.fields.join(' and ')}.</strong> Make sure that you can log in afterwards.
        </Line>
      )}
      {doesNothing && <Line>It adds nothing and changes nothing.</Line>}
      {Object.entries(changed).map(([section, sample]) => (
        <Line key={section} tone="warn">
          It replaces {countedIn(section, sample)}: <Changes of={sample} />.
        </Line>
      ))}
      {Object.entries(added).map(([section, sample]) => (
        <Line key={section}>
          It adds {countedIn(section, sample)}: <Changes of={sample} />.
        </Line>
      ))}
      {Object.entries(kept).map(([section, sample]) => (
        <Line key={section} tone="warn">
          It leaves {countedIn(section, sample)} unchanged, although the file differs: <Changes of={sample} />.
        </Line>
      ))}
      {notes.items.map((note) => (
        <Line key={note} tone="warn">
          {note.replace(/(?<![.?])$/, '.')}
        </Line>
      ))}
      {notes.count > notes.items.length && (
        <Line tone="warn">And {counted(notes.count - notes.items.length, 'more note')}.</Line>
      )}
      {unchanged > 0 && <Line>The broker has {counted(unchanged, 'item')} of the file already.</Line>}
      <LossConsent losses={losses} />
    </>
  );
}

/** A section's name is a plural, such as `operator_policies`. */
function countedIn(section: string, { count }: Sample<unknown>): string {
  const plural = section.replace('_', ' ');
  return `${formatCount(count)} ${count === 1 ? plural.replace(/ies$/, 'y').replace(/s$/, '') : plural}`;
}

function Changes({ of }: { of: Sample<ImportChange> }) {
  return (
    <Some
      of={of}
      show={({ name, vhost, fields }) => (
        <>
          <Named name={name} />
          {vhost !== null && (
            <>
              {' '}
              in <Named name={vhost} />
            </>
          )}
          {fields.length > 0 && ` (${fields.join(', ')})`}
        </>
      )}
    />
  );
}
