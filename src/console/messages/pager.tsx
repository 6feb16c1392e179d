// Moves through a queue by position, through a stream by offset or time, and through a search by its cursors.
import { useState } from 'preact/hooks';
import type { Partition } from '../api/types.ts';
import { type Query, replaceQuery } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { Dialog } from '../components/dialog.tsx';
import { ChoiceField, secondsOf, TextField, TimeField } from '../components/fields.tsx';
import { Form, type FormValues } from '../components/form.tsx';
import { formatCount } from '../components/format.ts';
import {
  cursorsIn,
  FIRST_PAGE,
  isNarrowed,
  PAGE_SIZE,
  type SearchPage,
  type Selecting,
  type Source,
  selectingIn,
} from './search.ts';

const ALL = 'all';
const START: Query = { offset: undefined, time: undefined };

interface PagerProps {
  source: Source;
  page: SearchPage | undefined;
  partitions: Partition[];
}

/** Each is the change to the query that leads there, if there is such a page. */
type Moves = Record<'First' | 'Previous' | 'Next' | 'Last', Query | false | undefined>;

const SIGNS = { First: '«', Previous: '‹', Next: '›', Last: '»' };

const go = (changes: Query): void => replaceQuery({ ...FIRST_PAGE, ...changes });

export function MessagePager({ source, page, partitions }: PagerProps) {
  const { query } = useScope();
  const [selecting, cursors] = [selectingIn(query, source), cursorsIn(query)];
  const moves =
    page?.from === undefined ? movesByCursor(page, cursors, selecting, partitions) : movesByPosition(page, page.from);
  if (!page?.items.length && !Object.values(moves).some(Boolean)) return null;
  return (
    <>
      <div class="pager">
        <span class="muted">{page && rangeOf(page, cursors.length, isNarrowed(selecting))}</span>
        {(Object.keys(SIGNS) as (keyof Moves)[]).map((name) => {
          const move = moves[name];
          return (
            <button
              key={name}
              type="button"
              aria-label={`${name} page`}
              aria-disabled={!move}
              onClick={() => move && go(move)}
            >
              {SIGNS[name]}
            </button>
          );
        })}
      </div>
      {(source.kind === 'stream' || page?.from !== undefined) && <GoTo source={source} partitions={partitions} />}
    </>
  );
}

function rangeOf({ items, from, total }: SearchPage, pagesBefore: number, isPart: boolean): string {
  if (items.length === 0) return '';
  if (isPart || total === null) return `Page ${formatCount(pagesBefore + 1)}`;
  const before = from ?? pagesBefore * PAGE_SIZE;
  return `${formatCount(before + 1)}–${formatCount(before + items.length)} of ${formatCount(total)}`;
}

function movesByPosition({ items, next, total }: SearchPage, from: number): Moves {
  const at = (position: number): Query => ({ from: position > 0 ? String(position) : undefined });
  return {
    First: from > 0 && at(0),
    Previous: from > 0 && at(from - PAGE_SIZE),
    Next: next !== null && at(from + items.length),
    Last: next !== null && at((total ?? 0) - PAGE_SIZE),
  };
}

function movesByCursor(
  page: SearchPage | undefined,
  cursors: string[],
  selecting: Selecting,
  partitions: Partition[],
): Moves {
  const { where = [], offset, timestamp, partition } = selecting;
  const shown = partitions.filter((each) => each.partition === (partition ?? each.partition));
  const last = shown.findLast((each) => each.next_offset > each.first_offset);
  const pageBefore = (end: number, { partition: number, first_offset: first }: Partition): Query => ({
    ...START,
    offset: String(Math.max(first, end - PAGE_SIZE)),
    partition: partitions.length > 1 ? String(number) : undefined,
  });
  const hasJumped = offset !== undefined || timestamp !== undefined;
  const top = page?.items[0]?.id ?? offset ?? 0;
  const stepsBack = hasJumped && where.length === 0 && shown.length === 1 && last && top > last.first_offset;
  return {
    First: (cursors.length > 0 || hasJumped) && START,
    Previous: cursors.length > 0 ? { after: cursors.slice(0, -1).join('_') } : stepsBack && pageBefore(top, last),
    Next: page?.next ? { after: [...cursors, page.next].join('_') } : undefined,
    Last: Boolean(page?.next) && where.length === 0 && last && pageBefore(last.next_offset, last),
  };
}

function GoTo({ source, partitions }: Omit<PagerProps, 'page'>) {
  const { query } = useScope();
  const [isOpen, setOpen] = useState(false);
  const close = () => setOpen(false);
  const submit = (formValues: FormValues): void => {
    go(
      source.kind === 'stream'
        ? placeInStream(formValues)
        : { from: String(Math.max(0, wholeNumberIn(formValues, 'position') - 1)) },
    );
    close();
  };
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        Go to
      </button>
      {isOpen && (
        <Dialog title="Go to a message" onClose={close}>
          <Form action="Go" onSubmit={submit} onCancel={close}>
            {source.kind === 'stream' ? (
              <>
                {partitions.length > 1 && (
                  <ChoiceField
                    label="Partition"
                    name="partition"
                    initial={query.partition}
                    choices={[ALL, ...partitions.map(({ partition }) => String(partition))]}
                  />
                )}
                <TextField label="Offset" name="offset" />
                <TimeField label="Or a time" name="time" hint="In this browser’s time zone." />
              </>
            ) : (
              <TextField label="Position" name="position" required hint="The first message has the position 1." />
            )}
          </Form>
        </Dialog>
      )}
    </>
  );
}

function placeInStream(formValues: FormValues): Query {
  const [partition, offset, time] = ['partition', 'offset', 'time'].map((name) => formValues.text(name));
  if (offset && time) throw new Error('Give an offset or a time, and not both.');
  return {
    partition: partition === ALL ? undefined : partition,
    offset: offset && String(wholeNumberIn(formValues, 'offset')),
    time: time && String(secondsOf(time)),
  };
}

function wholeNumberIn(formValues: FormValues, name: string): number {
  const text = formValues.text(name).trim();
  if (!/^\d{1,15}$/.test(text)) throw new Error(`The ${name} must be a whole number. Write it in digits alone.`);
  return Number(text);
}
