import { IF_NEW } from '../admin/versioned.tsx';
import { change, path } from '../api/http.ts';
import type { Depths } from '../api/types.ts';
import { hrefTo } from '../app/route.ts';
import { ActionButton } from '../components/dialog.tsx';
import { TextField } from '../components/fields.tsx';
import type { FormValues } from '../components/form.tsx';
import { nameText } from '../components/format.ts';
import { Listing } from '../components/listing.tsx';
import { Name, Wrapped } from '../components/name.tsx';
import { Heading } from '../components/page.tsx';
import { Empty } from '../components/states.tsx';
import { type Column, countColumn } from '../components/table.tsx';
import { VhostDeletionPreview } from '../consequences/deletion.tsx';

interface Vhost extends Depths {
  name: string;
  description: string;
}

const COLUMNS: Column<Vhost>[] = [
  {
    title: 'Name',
    sort: 'name',
    cell: ({ name }) => (
      <a href={hrefTo('queues', undefined, { vhost: name })}>
        <Name of={name} />
      </a>
    ),
  },
  { title: 'Description', cell: ({ description }) => <Wrapped text={description} /> },
  countColumn('Messages in queues', ({ messages }) => messages, 'messages'),
  { title: 'Actions', variant: 'controls', cell: ({ name }) => <DeleteVhost name={name} /> },
];

export function VhostsPage() {
  const add = async (formValues: FormValues): Promise<string> => {
    const name = formValues.text('name');
    await change('PUT', path`vhosts/${name}`, { description: formValues.text('description') }, IF_NEW);
    return `Added the vhost ${nameText(name)}.`;
  };
  return (
    <>
      <Heading title="Vhosts" about="Each has its own queues, exchanges, policies and permissions.">
        <ActionButton label="Add vhost" variant="primary" run={add}>
          <TextField label="Name" name="name" required />
          <TextField label="Description" name="description" />
        </ActionButton>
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

function DeleteVhost({ name }: { name: string }) {
  const remove = async (formValues: FormValues): Promise<string> => {
    if (![name, nameText(name)].includes(formValues.text('name')))
      throw new Error(`That is not the name of this vhost. Type ${nameText(name)} to delete it.`);
    await change('DELETE', path`vhosts/${name}`);
    return `Deleted the vhost ${nameText(name)}.`;
  };
  return (
    <ActionButton label="Delete" title={`Delete ${nameText(name)}?`} variant="quiet danger" run={remove}>
      <p>This deletes the vhost and everything in it permanently.</p>
      <VhostDeletionPreview name={name} />
      <TextField label="Type its name to confirm" name="name" required />
    </ActionButton>
  );
}
