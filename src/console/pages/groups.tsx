import { useState } from 'preact/hooks';
import { change, path } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { Group, GroupPosition, Partition } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { ChoiceField, secondsOf, TextField, TimeField } from '../components/fields.tsx';
import type { FormValues } from '../components/form.tsx';
import { counted, formatBytes, formatCount, nameText } from '../components/format.ts';
import { Badge, Card } from '../components/page.tsx';
import { usePageOf } from '../components/pager.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { type Column, countColumn, DataTable } from '../components/table.tsx';

const AN_OFFSET = 'an offset';
const A_TIME = 'a time';
const ALL = 'all';
/** Each group has a row for each of up to 256 partitions. */
const GROUPS_PER_PAGE = 10;

const numberOf = ({ partition }: { partition: number }): number => partition;

const PARTITION_COLUMNS: Column<Partition>[] = [
  { title: 'Partition', cell: numberOf },
  countColumn('First offset', (partition) => partition.first_offset),
  countColumn('Next offset', (partition) => partition.next_offset),
  { title: 'Size', variant: 'number', cell: ({ bytes }) => formatBytes(bytes) },
];

const POSITION_COLUMNS: Column<GroupPosition>[] = [
  { title: 'Partition', cell: numberOf },
  {
    title: 'Held by',
    cell: ({ consumer_tag: tag }) => (tag === null ? <span class="muted">nobody</span> : <code>{nameText(tag)}</code>),
  },
  countColumn('Offset', ({ offset }) => offset),
  countColumn('Lag', ({ lag }) => lag),
];

export function StreamGroups({ stream }: { stream: string }) {
  const target = path`queues/${useScope().vhost}/${stream}`;
  const partitions = useApi<Partition[]>(`${target}/partitions`);
  const groups = useApi<Group[]>(`${target}/groups`);
  const { items: shown, pager } = usePageOf(groups.data ?? [], 'groups', GROUPS_PER_PAGE);
  const none = (
    <Card title="Groups">
      <Empty title="No groups yet">A consumer starts one with the argument x-stream-group.</Empty>
    </Card>
  );
  const cardOf = (group: Group) => (
    <GroupCard key={group.name} group={group} target={target + path`/groups/${group.name}`} />
  );
  return (
    <>
      <Card title="Partitions">
        <Loaded polled={partitions}>
          {(items) => <DataTable columns={PARTITION_COLUMNS} items={items} keyOf={numberOf} />}
        </Loaded>
      </Card>
      {pager}
      <Loaded polled={groups}>{() => (shown.length > 0 ? shown.map(cardOf) : none)}</Loaded>
    </>
  );
}

function GroupCard({ group: { name, members, lag, missed, partitions }, target }: { group: Group; target: string }) {
  const reset = async (formValues: FormValues): Promise<string> => {
    const partition = formValues.text('partition');
    await change('PUT', target, {
      ...positionIn(formValues),
      ...(partition !== ALL && { partition: Number(partition) }),
    });
    return `Reset the group ${nameText(name)}.`;
  };
  const remove = async (): Promise<string> => {
    await change('DELETE', target);
    return `Deleted the group ${nameText(name)}.`;
  };
  const actions = (
    <>
      <Badge tone={members > 0 ? 'good' : 'plain'}>{counted(members, 'member')}</Badge>
      <Badge tone={lag > 0 ? 'busy' : 'plain'}>lag {formatCount(lag)}</Badge>
      {missed > 0 && <Badge tone="bad">{counted(missed, 'message')} dropped unread</Badge>}
      <ActionButton label="Reset" title={`Reset ${nameText(name)}`} run={reset}>
        <p>The group reads on from the new position. Moving back repeats messages, and moving forward skips them.</p>
        <PositionFields />
        <ChoiceField label="Partition" name="partition" choices={[ALL, ...partitions.map(numberOf).map(String)]} />
      </ActionButton>
      {members === 0 && (
        <ActionButton
          label="Delete group"
          title={`Delete the group ${nameText(name)}?`}
          variant="quiet danger"
          run={remove}
        >
          <p>Its offsets are forgotten. The stream keeps its messages.</p>
        </ActionButton>
      )}
    </>
  );
  return (
    <Card title={`Group ${nameText(name)}`} actions={actions}>
      <DataTable columns={POSITION_COLUMNS} items={partitions} keyOf={numberOf} />
    </Card>
  );
}

function PositionFields() {
  const [place, setPlace] = useState('first');
  return (
    <>
      <ChoiceField
        label="Move to"
        name="place"
        choices={['first', 'last', 'next', AN_OFFSET, A_TIME]}
        onInput={setPlace}
      />
      {place === AN_OFFSET && <TextField label="Offset" name="offset" required />}
      {place === A_TIME && <TimeField label="Time" name="time" hint="In this browser’s time zone." required />}
    </>
  );
}

function positionIn(formValues: FormValues): { offset: string | number } | { timestamp: number } {
  const place = formValues.text('place');
  if (place === A_TIME) return { timestamp: secondsOf(formValues.text('time')) };
  if (place !== AN_OFFSET) return { offset: place };
  // The tables show offsets with commas, and one may be copied from there.
  const digits = formValues.text('offset').trim().replaceAll(',', '');
  if (!/^\d{1,15}$/.test(digits)) throw new Error('An offset is a whole number, from 0. Copy one from the table.');
  return { offset: Number(digits) };
}
