import type { PolicyConsequences, Sample, Subject } from '../../core/consequences/answers.ts';
import { ApiError, change, path, request } from '../api/http.ts';
import { usePolling } from '../api/polling.ts';
import type { Policy } from '../api/types.ts';
import { hrefBackTo, navigate } from '../app/route.ts';
import { hasRole, useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { formatCount, nameText } from '../components/format.ts';
import { LinkTo } from '../components/links.tsx';
import { Card, Facts, factsOf, Heading } from '../components/page.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { PolicyReport, RankLines } from '../consequences/policy.tsx';
import { Preview } from '../consequences/preview.tsx';
import { type CoveringPolicy, EditPolicy, LEVELS, type Level, Pattern, policyPath } from './policy-form.tsx';

const ABOUT = {
  user: 'A policy. Of those that match a name, only the one with the highest priority applies.',
  operator: 'An operator policy. It caps what policies and arguments ask for.',
};

export function PolicyPage({ name }: { name: string }) {
  const { vhost, user, query } = useScope();
  const level = query.level === 'operator' ? 'operator' : 'user';
  const polled = usePolling(level, () => load(level, vhost, name));
  const mayChange = hasRole(user, LEVELS[level].role);
  return (
    <>
      <Heading title={nameText(name)} within="policies" about={ABOUT[level]}>
        {polled.data && mayChange && (
          <>
            <EditPolicy key={level} level={level} name={name} />
            <DeletePolicy level={level} name={name} />
          </>
        )}
      </Heading>
      <Loaded polled={polled}>
        {(policy) => (
          <>
            <Card title="Settings">
              <Facts
                of={[
                  ['Pattern', <Pattern key="pattern" of={policy.pattern} />],
                  ['Applies to', policy['apply-to']],
                  ['Priority', policy.priority],
                  ...factsOf(policy.definition),
                ]}
              />
            </Card>
            <Card title="What it covers">
              {policy.queues.count + policy.exchanges.count === 0 && (
                <Empty title="Nothing">It applies to no queue or exchange that exists now.</Empty>
              )}
              <Covered of={policy.queues} />
              <Covered of={policy.exchanges} />
              {mayChange && <CompetingPolicies level={policy.level} policy={policy} />}
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}

async function load(level: Level, vhost: string, name: string): Promise<CoveringPolicy> {
  const all = await request<CoveringPolicy[]>('GET', path`policy-coverage/${vhost}`);
  const policy = all.find((each) => each.level === level && each.name === name);
  if (policy) return policy;
  throw new ApiError(
    404,
    'not_found',
    `There is no ${LEVELS[level].noun} “${nameText(name)}”.`,
    'It may have been deleted. Go back to the list.',
  );
}

function Covered({ of: { count, items } }: { of: Sample<Subject> }) {
  if (count === 0) return null;
  return (
    <ul class="covered">
      {items.map(({ kind, name }) => (
        <li key={name}>
          <LinkTo kind={kind} name={name} />
        </li>
      ))}
      {count > items.length && <li class="muted">and {formatCount(count - items.length)} more</li>}
    </ul>
  );
}

/** Shows the policies that compete with this one. They come from a preview of saving it unchanged. */
function CompetingPolicies({
  level,
  policy: { name, pattern, priority, definition, ...rest },
}: {
  level: Level;
  policy: Policy;
}) {
  const target = `consequences/${policyPath(level, useScope().vhost, name)}`;
  const body = { pattern, priority, definition, 'apply-to': rest['apply-to'] };
  const { data } = usePolling(JSON.stringify([target, body]), () => request<PolicyConsequences>('PUT', target, body));
  return <ul class="findings">{data && <RankLines answer={data} />}</ul>;
}

function DeletePolicy({ level, name }: { level: Level; name: string }) {
  const target = policyPath(level, useScope().vhost, name);
  const remove = async (): Promise<string> => {
    await change('DELETE', target);
    navigate(hrefBackTo('policies'));
    return `Deleted the ${LEVELS[level].noun} ${nameText(name)}.`;
  };
  return (
    <ActionButton label="Delete" title={`Delete ${nameText(name)}?`} variant="danger" run={remove}>
      <Preview<PolicyConsequences> verb="DELETE" target={target}>
        {(answer) => <PolicyReport answer={answer} isDeletion />}
      </Preview>
    </ActionButton>
  );
}
