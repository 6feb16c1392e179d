import { AddPolicy, type CoveringPolicy, Pattern } from '../admin/policy-form.tsx';
import { PolicyLink } from '../admin/policy-link.tsx';
import { path } from '../api/http.ts';
import { hasRole, useScope } from '../app/scope.ts';
import { counted } from '../components/format.ts';
import { Listing } from '../components/listing.tsx';
import { Badge, Heading, Pairs } from '../components/page.tsx';
import { Empty } from '../components/states.tsx';
import { type Column, countColumn } from '../components/table.tsx';

const COLUMNS: Column<CoveringPolicy>[] = [
  {
    title: 'Name',
    sort: 'name',
    cell: ({ name, level }) => (
      <>
        <PolicyLink name={name} isOperator={level === 'operator'} />{' '}
        {level === 'operator' && <Badge tone="busy">operator</Badge>}
      </>
    ),
  },
  { title: 'Pattern', cell: ({ pattern }) => <Pattern of={pattern} /> },
  { title: 'Applies to', sort: 'apply-to', cell: (policy) => policy['apply-to'] },
  { title: 'Definition', cell: ({ definition }) => <Pairs of={definition} /> },
  countColumn('Priority', ({ priority }) => priority, 'priority'),
  { title: 'Covers', cell: (policy) => coverageText(policy) || <Badge tone="warn">nothing</Badge> },
];

const coverageText = ({ queues, exchanges }: CoveringPolicy): string =>
  Object.entries({ queue: queues.count, exchange: exchanges.count })
    .flatMap(([kind, count]) => (count > 0 ? counted(count, kind) : []))
    .join(', ');

export function PoliciesPage() {
  const { vhost, user } = useScope();
  const mayChange = hasRole(user, 'policymaker');
  const advice = mayChange
    ? 'Choose “Add policy” to set a TTL or a limit on many queues at once.'
    : 'Ask a policymaker to add one.';
  return (
    <>
      <Heading
        title="Policies"
        about="Settings by name pattern. Of those that match, only the highest priority applies."
      >
        {hasRole(user, 'administrator') && <AddPolicy level="operator" />}
        {mayChange ? (
          <AddPolicy level="user" />
        ) : (
          <span class="muted">Changing policies needs the tag “policymaker”.</span>
        )}
      </Heading>
      <Listing
        source={path`policy-coverage/${vhost}`}
        sourceOfAll="policy-coverage"
        filterLabel="Filter by name or pattern"
        searchIn={['name', 'pattern']}
        columns={COLUMNS}
        keyOf={({ level, name }) => `${level} ${name}`}
        empty={<Empty title="No policies">{advice}</Empty>}
      />
    </>
  );
}
