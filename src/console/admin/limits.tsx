import { useState } from 'preact/hooks';
import { change, path, request } from '../api/http.ts';
import { useApi, usePolling } from '../api/polling.ts';
import type { Paged } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { ChoiceField, TextField } from '../components/fields.tsx';
import { type FormValues, useFormValues } from '../components/form.tsx';
import { counted, formatCount, nameText } from '../components/format.ts';
import { Name } from '../components/name.tsx';
import { Card, Heading } from '../components/page.tsx';
import { usePageOf } from '../components/pager.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { type Column, DataTable } from '../components/table.tsx';
import { Frame, Line, Named } from '../consequences/preview.tsx';

const HOLDERS = {
  vhost: { title: 'Vhost', limits: ['max-connections', 'max-queues'] },
  user: { title: 'User', limits: ['max-connections', 'max-channels'] },
};

type Holder = keyof typeof HOLDERS;

interface Limit {
  holder: Holder;
  /** Of the vhost or the user. */
  name: string;
  limit: string;
  /** A negative one means no limit. */
  value: number;
}

type Place = Omit<Limit, 'value'>;

const pathOf = ({ holder, name, limit }: Place): string => path`${holder}-limits/${name}/${limit}`;
const titleOf = ({ holder, name, limit }: Place): string => `${limit} of the ${holder} ${nameText(name)}`;

export function LimitsPage() {
  return (
    <>
      <Heading
        title="Limits"
        about="At a limit, the next connection, channel or queue is refused. What exists is never closed."
      />
      <LimitsCard holder="vhost" />
      <LimitsCard holder="user" />
    </>
  );
}

function LimitsCard({ holder }: { holder: Holder }) {
  const { title } = HOLDERS[holder];
  const polled = useApi<(Record<Holder, string> & { value: Record<string, number> })[]>(`${holder}-limits`);
  const limits = (polled.data ?? []).flatMap((row) =>
    Object.entries(row.value).map(([limit, value]) => ({ holder, name: row[holder], limit, value })),
  );
  const { items, pager } = usePageOf(limits, `${holder}s`);
  const actions = polled.data && (
    <>
      {pager}
      <SetLimit holder={holder} present={limits} />
    </>
  );
  const columns: Column<Limit>[] = [
    { title, cell: ({ name }) => <Name of={name} /> },
    { title: 'Limit', cell: ({ limit }) => limit },
    { title: 'Value', variant: 'number', cell: ({ value }) => (value < 0 ? 'no limit' : formatCount(value)) },
    {
      title: 'Actions',
      variant: 'controls',
      cell: (limit) => (
        <>
          <SetLimit holder={holder} place={limit} present={limits} />
          <RemoveLimit place={limit} />
        </>
      ),
    },
  ];
  return (
    <Card title={`${title} limits`} actions={actions}>
      <Loaded polled={polled}>
        {() =>
          limits.length > 0 ? (
            <DataTable columns={columns} items={items} keyOf={pathOf} />
          ) : (
            <Empty title={`No ${holder} has a limit`}>Set one to keep a faulty client from using up the broker.</Empty>
          )
        }
      </Loaded>
    </Card>
  );
}

interface SetLimitProps {
  holder: Holder;
  /** The limit to edit. Without it, the dialog asks which. */
  place?: Place;
  present: Limit[];
}

const placeIn = (formValues: FormValues, holder: Holder): Place => ({
  holder,
  name: formValues.text('name'),
  limit: formValues.text('limit'),
});

function valueIn(formValues: FormValues, place: Place): number | undefined {
  const text = formValues.text(pathOf(place)).trim();
  return /^-?\d{1,15}$/.test(text) ? Number(text) : undefined;
}

function SetLimit(props: SetLimitProps) {
  const { holder, place: fixedPlace } = props;
  const save = async (formValues: FormValues): Promise<string> => {
    const place = fixedPlace ?? placeIn(formValues, holder);
    const value = valueIn(formValues, place);
    if (value === undefined) throw new Error('Give the value as a whole number, with digits only.');
    await change('PUT', pathOf(place), { value });
    return `Set ${titleOf(place)}.`;
  };
  const wording = fixedPlace
    ? ({ label: 'Edit', title: `Edit ${titleOf(fixedPlace)}`, variant: 'quiet' } as const)
    : { label: `Set ${holder} limit` };
  return (
    <ActionButton {...wording} confirm="Save" run={save}>
      {!fixedPlace && <PlaceFields holder={holder} />}
      <ValueField {...props} />
    </ActionButton>
  );
}

function PlaceFields({ holder }: { holder: Holder }) {
  const { vhost } = useScope();
  const { title, limits } = HOLDERS[holder];
  return (
    <Loaded polled={useApi<{ name: string }[]>(`${holder}s?columns=name`)}>
      {(all) => {
        const names = all.map(({ name }) => name);
        return (
          <div class="row">
            <ChoiceField
              label={title}
              name="name"
              choices={names}
              initial={holder === 'vhost' && names.includes(vhost) ? vhost : undefined}
            />
            <ChoiceField label="Limit" name="limit" choices={limits} />
          </div>
        );
      }}
    </Loaded>
  );
}

/** Each limit has a field of its own, so that choosing another shows its present value. */
function ValueField({ holder, place: fixedPlace, present }: SetLimitProps) {
  const formValues = useFormValues();
  const place = fixedPlace ?? placeIn(formValues, holder);
  if (place.name === '') return null;
  const name = pathOf(place);
  const value = present.find((limit) => pathOf(limit) === name)?.value;
  return (
    <>
      <TextField
        key={name}
        label="Value"
        name={name}
        initial={value?.toString()}
        hint="0 allows none, and -1 any number."
        required
      />
      <ChangedMeanwhile key={`${name} changed`} value={value} />
      <Usage place={place} value={valueIn(formValues, place)} />
    </>
  );
}

function ChangedMeanwhile({ value }: { value: number | undefined }) {
  const [first] = useState(value);
  if (value === first || value === undefined) return null;
  return (
    <p class="banner warn" role="alert">
      <strong>Someone has changed this limit since you began.</strong> It is now {formatCount(value)}. Saving replaces
      that.
    </p>
  );
}

function Usage({ place, value = -1 }: { place: Place; value: number | undefined }) {
  const { data: used, error, isOutdated } = usePolling(pathOf(place), () => usageOf(place));
  if (used === undefined || isOutdated)
    return (
      <Frame>
        <Line>{error?.message ?? 'Looking…'}</Line>
      </Frame>
    );
  const noun = place.limit.slice('max-'.length, -1);
  const isReached = value >= 0 && used >= value;
  return (
    <Frame>
      <Line tone={isReached ? 'warn' : 'plain'}>
        <Named name={place.name} /> has {counted(used, noun)} now.{' '}
        {isReached
          ? `Nothing is closed, but every new ${noun} is refused.`
          : value >= 0 && `That leaves room for ${formatCount(value - used)} more.`}
      </Line>
    </Frame>
  );
}

async function usageOf({ holder, name, limit }: Place): Promise<number> {
  const connections = holder === 'vhost' ? path`vhosts/${name}/connections` : path`connections/username/${name}`;
  if (limit === 'max-channels') {
    const all = await request<{ channels: number }[]>('GET', `${connections}?columns=channels`);
    return all.reduce((sum, { channels }) => sum + channels, 0);
  }
  const list = limit === 'max-queues' ? path`queues/${name}` : connections;
  return (await request<Paged<unknown>>('GET', `${list}?page=1&page_size=1&columns=name`)).total_count;
}

function RemoveLimit({ place }: { place: Place }) {
  const remove = async (): Promise<string> => {
    await change('DELETE', pathOf(place));
    return `Removed ${titleOf(place)}.`;
  };
  return (
    <ActionButton label="Remove" title={`Remove ${titleOf(place)}?`} variant="quiet danger" run={remove}>
      <p>After this, only the limits in the broker’s configuration apply.</p>
    </ActionButton>
  );
}
