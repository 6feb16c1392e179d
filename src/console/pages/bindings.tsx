import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { change, exchangeAlias, path } from '../api/http.ts';
import type { Kind, ListedBinding } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { ChoiceField, NameField, TextField } from '../components/fields.tsx';
import type { FormValues } from '../components/form.tsx';
import { nameText } from '../components/format.ts';
import { LinkTo, RoutingKey } from '../components/links.tsx';
import { Listing, usePagedList } from '../components/listing.tsx';
import { Card, Facts, factsOf, Heading, Pairs } from '../components/page.tsx';
import { PairsField } from '../components/pairs-field.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { DataTable, type TableProps } from '../components/table.tsx';
import { UnbindingPreview } from '../consequences/deletion.tsx';

const TABLE: TableProps<ListedBinding> = {
  keyOf: (each) => JSON.stringify([each.source, each.destination_type, each.destination, each.properties_key]),
  columns: [
    { title: 'From', sort: 'source', cell: ({ source }) => <LinkTo kind="exchange" name={source} /> },
    { title: 'Key', sort: 'routing_key', cell: ({ routing_key }) => <RoutingKey value={routing_key} /> },
    {
      title: 'To',
      sort: 'destination',
      cell: (each) => <LinkTo kind={each.destination_type} name={each.destination} />,
    },
    { title: 'Arguments', cell: (binding) => <Pairs of={binding.arguments} /> },
    { title: 'Actions', variant: 'controls', cell: (binding) => binding.source !== '' && <Unbind binding={binding} /> },
  ],
};

const NO_BINDINGS = <Empty title="No bindings">Choose “Add binding” to have messages routed this way.</Empty>;

export function BindingsPage() {
  const { vhost } = useScope();
  return (
    <>
      <Heading
        title="Bindings"
        about="The rules by which exchanges route. Each queue also has one from the default exchange."
      >
        <AddBinding variant="primary" />
      </Heading>
      <Listing
        {...TABLE}
        source={path`bindings/${vhost}`}
        sourceOfAll="bindings"
        filterLabel="Filter by either end, or by key"
        searchIn={['source', 'destination', 'routing_key']}
        empty={NO_BINDINGS}
      />
    </>
  );
}

/** `param` is the query parameter that holds its page's number. */
export function BindingsCard({
  title,
  source,
  param = 'bindings',
  children,
}: {
  title: string;
  source: string;
  param?: string;
  children: ComponentChildren;
}) {
  const { polled, pager } = usePagedList<ListedBinding>(source, param);
  return (
    <Card
      title={title}
      actions={
        <>
          {pager}
          {children}
        </>
      }
    >
      <Loaded polled={polled}>
        {({ items }) => (items.length > 0 ? <DataTable {...TABLE} items={items} /> : NO_BINDINGS)}
      </Loaded>
    </Card>
  );
}

function pathBetween(vhost: string, source: string, kind: Kind, destination: string): string {
  return path`bindings/${vhost}/e/${exchangeAlias(source)}/${kind.charAt(0)}/${destination}`;
}

interface Ends {
  source?: string;
  destination?: string;
  kind?: Kind;
}

export function AddBinding({ variant, ...given }: Ends & { variant?: 'primary' }) {
  const { vhost } = useScope();
  const bind = async (formValues: FormValues): Promise<string> => {
    const [source, destination] = [formValues.text('source'), formValues.text('destination')];
    await change('POST', pathBetween(vhost, source, formValues.text('kind') as Kind, destination), {
      routing_key: formValues.text('key'),
      arguments: formValues.pairs('arguments'),
    });
    return `Bound ${nameText(destination)} to ${nameText(source)}.`;
  };
  const title = `Add binding${given.source ? ` from ${nameText(given.source)}` : ''}`;
  return (
    <ActionButton label="Add binding" title={title} variant={variant} run={bind}>
      <BindingFields {...given} />
    </ActionButton>
  );
}

function BindingFields(given: Ends) {
  const [kind, setKind] = useState(given.kind ?? 'queue');
  return (
    <>
      <NameField label="From exchange" name="source" kind="exchange" initial={given.source} required />
      <ChoiceField
        label="Kind of destination"
        name="kind"
        choices={['queue', 'exchange']}
        initial={given.kind}
        onInput={(choice) => setKind(choice as Kind)}
      />
      <NameField label={`To ${kind}`} name="destination" kind={kind} initial={given.destination} required />
      <TextField
        label="Binding key"
        name="key"
        hint="In a topic exchange, * stands for one word and # for any number."
      />
      <PairsField label="Arguments" name="arguments" suggestions={['x-match']} />
    </>
  );
}

function Unbind({ binding }: { binding: ListedBinding }) {
  const { vhost } = useScope();
  const { source, destination, destination_type: kind, routing_key, properties_key } = binding;
  const target = pathBetween(vhost, source, kind, destination) + path`/${properties_key}`;
  const unbind = async (): Promise<string> => {
    await change('DELETE', target);
    return `Unbound ${nameText(destination)} from ${nameText(source)}.`;
  };
  return (
    <ActionButton label="Unbind" title="Remove this binding?" variant="quiet danger" run={unbind}>
      <p>
        {nameText(source)} will stop routing to the {kind} {nameText(destination)} by <RoutingKey value={routing_key} />
        {Object.keys(binding.arguments).length > 0 ? ', with these arguments:' : '.'}
      </p>
      <Facts of={factsOf(binding.arguments)} />
      <UnbindingPreview target={target} />
    </ActionButton>
  );
}
