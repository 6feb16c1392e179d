import { change, path, throwIfExists } from '../api/http.ts';
import type { Exchange } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { CheckField, ChoiceField, TextField } from '../components/fields.tsx';
import type { FormValues } from '../components/form.tsx';
import { nameText } from '../components/format.ts';
import { LinkTo } from '../components/links.tsx';
import { Listing } from '../components/listing.tsx';
import { Flags, Heading, Pairs } from '../components/page.tsx';
import { PairsField } from '../components/pairs-field.tsx';
import { Empty } from '../components/states.tsx';
import { type Column, rateColumn } from '../components/table.tsx';
import { MissingExchanges } from '../consequences/missing-exchange.tsx';

const COLUMNS: Column<Exchange>[] = [
  { title: 'Name', sort: 'name', cell: ({ name }) => <LinkTo kind="exchange" name={name} /> },
  { title: 'Type', sort: 'type', cell: ({ type }) => type },
  { title: 'Features', cell: (exchange) => <ExchangeFeatures exchange={exchange} /> },
  rateColumn('In', (each) => each.message_stats.publish_in_details.rate, 'message_stats.publish_in_details.rate'),
  rateColumn('Out', (each) => each.message_stats.publish_out_details.rate, 'message_stats.publish_out_details.rate'),
];

export function ExchangesPage() {
  const { vhost } = useScope();
  return (
    <>
      <Heading
        title="Exchanges"
        about="Where messages are published, to be routed to queues. The rates leave out what comes from another exchange."
      >
        <AddExchange />
      </Heading>
      <Listing
        source={path`exchanges/${vhost}`}
        sourceOfAll="exchanges"
        filterLabel="Filter by name"
        columns={COLUMNS}
        keyOf={({ name }) => name}
        empty={<Empty title="No exchanges">Choose “Add exchange”.</Empty>}
      />
    </>
  );
}

export function ExchangeFeatures({ exchange }: { exchange: Exchange }) {
  const { durable, internal, auto_delete, policy } = exchange;
  return (
    <>
      <Flags of={{ durable, internal, 'auto-delete': auto_delete, [`policy: ${nameText(policy ?? '')}`]: policy }} />
      <Pairs of={exchange.arguments} />
    </>
  );
}

function AddExchange() {
  const { vhost, overview } = useScope();
  const add = async (formValues: FormValues): Promise<string> => {
    const name = formValues.text('name');
    const target = path`exchanges/${vhost}/${name}`;
    await throwIfExists(target);
    await change('PUT', target, {
      type: formValues.text('type'),
      durable: formValues.isChecked('durable'),
      auto_delete: formValues.isChecked('autoDelete'),
      internal: formValues.isChecked('internal'),
      arguments: formValues.pairs('arguments'),
    });
    return `Added the exchange ${nameText(name)}.`;
  };
  return (
    <ActionButton label="Add exchange" variant="primary" run={add}>
      <TextField label="Name" name="name" required />
      <ChoiceField label="Type" name="type" choices={overview.exchange_types.map(({ name }) => name)} />
      <CheckField label="Durable: outlives a restart" name="durable" initial />
      <CheckField label="Auto-delete: is deleted when its last binding is removed" name="autoDelete" />
      <CheckField label="Internal: takes messages only from other exchanges" name="internal" />
      <PairsField label="Arguments" name="arguments" suggestions={['alternate-exchange', 'x-delayed-type']} />
      <MissingExchanges field="arguments" />
    </ActionButton>
  );
}
