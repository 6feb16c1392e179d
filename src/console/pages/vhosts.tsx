import { change, path, refuseIfTaken } from '../api/http.ts';
import type { Depths } from '../api/types.ts';
import { hrefTo } from '../app/route.ts';
import { Action } from '../parts/dialog.tsx';
import { TextField } from '../parts/fields.tsx';
import type { Entries } from '../parts/form.tsx';
import { counted } from '../parts/format.ts';
import { Listing } from '../parts/listing.tsx';
import { Heading } from '../parts/page.tsx';
import { Empty } from '../parts/states.tsx';
import { type Column, countColumn } from '../parts/table.tsx';

interface Vhost extends Depths {
  name: string;
  description: string;
}

const COLUMNS: Column<Vhost>[] = [
  {
    title: 'Name',
    sort: 'name',
    cell: ({ name }) => <a href={hrefTo('queues', undefined, { vhost: name })}>{name}</a>,
  },
  { title: 'Description', cell: ({ description }) => description },
  countColumn('Messages', ({ messages }) => messages, 'messages'),
  { title: 'Actions', look: 'controls', cell: (vhost) => <DeleteVhost vhost={vhost} /> },
];

export function VhostsPage() {
  const add = async (entries: Entries): Promise<string> => {
    const name = entries.text('name');
    await refuseIfTaken(path`vhosts/${name}`);
    await change('PUT', path`vhosts/${name}`, { description: entries.text('description') });
    return `Added the vhost ${name}.`;
  };
  return (
    <>
      <Heading title="Vhosts" about="Each has its own queues, exchanges, policies and permissions.">
        <Action label="Add vhost" look="primary" run={add}>
          <TextField label="Name" name="name" required />
          <TextField label="Description" name="description" />
        </Action>
      </Heading>
      <Listing
        source="vhosts"
        filterLabel="Filter by name"
        columns={COLUMNS}
        keyOf={({ name }) => name}
        empty={<Empty title="No vhosts">Choose “Add vhost”. No client can connect without one.</Empty>}
      />
    </>
  );
}

function DeleteVhost({ vhost: { name, messages } }: { vhost: Vhost }) {
  const remove = async (entries: Entries): Promise<string> => {
    if (entries.text('name') !== name) throw new Error('That is not the name of this vhost.');
    await change('DELETE', path`vhosts/${name}`);
    return `Deleted the vhost ${name}.`;
  };
  return (
    <Action label="Delete" title={`Delete ${name}?`} look="quiet danger" run={remove}>
      <p>Everything in it goes for good, including {counted(messages, 'message')}.</p>
      <TextField label="Type its name to confirm" name="name" required />
    </Action>
  );
}
