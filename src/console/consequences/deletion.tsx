import type {
  DeletionAnswer,
  Dependent,
  MessageCounts,
  Sample,
  Subject,
  UnbindingConsequences,
  VhostConsequences,
} from '../../core/consequences/answers.ts';
import { exchangeAlias, path } from '../api/http.ts';
import type { Kind } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { counted, formatCount } from '../components/format.ts';
import { Line, Links, Named, Preview, Some, Subjects } from './preview.tsx';

/** For the dialog that deletes a queue or an exchange. */
export function DeletionPreview({ kind, name }: { kind: Kind; name: string }) {
  return (
    <Preview<DeletionAnswer> verb="DELETE" target={path`${kind}s/${useScope().vhost}/${exchangeAlias(name)}`}>
      {({ messages, consumers, bindings, dependents, links, auto_deleted: autoDeleted }) => (
        <>
          <MessageLine messages={messages} />
          <DependentsLine of={dependents} />
          {links.count > 0 && (
            <Line tone="warn">
              It is used by {counted(links.count, 'link')}
              {links.items.length > 0 && (
                <>
                  : <Links of={links} />
                </>
              )}
              .
            </Line>
          )}
          {consumers > 0 && <Line tone="warn">It cancels {counted(consumers, 'consumer')}.</Line>}
          {bindings.count > 0 && (
            <Line>
              It removes {counted(bindings.count, 'binding')}:{' '}
              <Some
                of={bindings}
                show={({ source, destination }) => (
                  <>
                    <Named name={source} /> to <Named name={destination} />
                  </>
                )}
              />
              .
            </Line>
          )}
          <AutoDeletedLine of={autoDeleted} />
        </>
      )}
    </Preview>
  );
}

export function UnbindingPreview({ target }: { target: string }) {
  return (
    <Preview<UnbindingConsequences> verb="DELETE" target={target}>
      {({ messages, dependents, auto_deleted: autoDeleted }) => (
        <>
          <MessageLine messages={messages} />
          <DependentsLine of={dependents} />
          <AutoDeletedLine of={autoDeleted} />
        </>
      )}
    </Preview>
  );
}

export function VhostDeletionPreview({ name }: { name: string }) {
  return (
    <Preview<VhostConsequences> verb="DELETE" target={path`vhosts/${name}`}>
      {(answer) => (
        <>
          {answer.protected && (
            <Line tone="bad">
              <strong>The broker would refuse this.</strong> The vhost is protected from deletion.
            </Line>
          )}
          <MessageLine messages={answer.messages} />
          {answer.connections > 0 && (
            <Line tone="warn">
              It closes {counted(answer.connections, 'connection')}, with {counted(answer.consumers, 'consumer')}.
            </Line>
          )}
          {(['queue', 'exchange'] as const).map((kind) => {
            const sample = answer[`${kind}s`];
            return (
              sample.count > 0 && (
                <Line key={kind}>
                  It deletes {counted(sample.count, kind)}: <Subjects of={sample} />.
                </Line>
              )
            );
          })}
          {answer.links.count > 0 && (
            <Line tone="warn">
              It deletes the <Links of={answer.links} />.
            </Line>
          )}
          {answer.bindings > 0 && <Line>It removes {counted(answer.bindings, 'binding')}.</Line>}
          {answer.policies > 0 && (
            <Line>
              It deletes {formatCount(answer.policies)} {answer.policies === 1 ? 'policy' : 'policies'}.
            </Line>
          )}
          {answer.users.count > 0 && (
            <Line>
              It revokes the permissions of <Some of={answer.users} show={(user) => <Named name={user} />} />.
            </Line>
          )}
        </>
      )}
    </Preview>
  );
}

function MessageLine({ messages }: { messages: MessageCounts }) {
  const { ready, unacked, delayed, dead_letters: deadLetters, has_more_delayed: hasMore } = messages;
  const total = ready + unacked + delayed + deadLetters;
  if (total === 0) return <Line>It discards no messages.</Line>;
  const parts = Object.entries({ ready, unacked, delayed, 'waiting to be dead-lettered': deadLetters })
    .filter(([, count]) => count > 0)
    .map(([state, count]) => `${formatCount(count)} ${state}`);
  return (
    <Line tone="bad">
      <strong>
        It discards {hasMore && 'more than '}
        {counted(total, 'message')}
      </strong>
      : {parts.join(', ')}.
    </Line>
  );
}

function AutoDeletedLine({ of }: { of: Sample<Subject> }) {
  if (of.count === 0) return null;
  return (
    <Line tone="warn">
      Auto-delete exchanges go with their last binding: <Subjects of={of} />.
    </Line>
  );
}

function DependentsLine({ of }: { of: Sample<Dependent> }) {
  if (of.count === 0) return null;
  return (
    <Line tone="bad">
      <strong>Others rely on it, and what they pass on may be lost:</strong>{' '}
      <Some of={of} show={(dependent) => <DependentOf dependent={dependent} />} />.
    </Line>
  );
}

function DependentOf({ dependent: { kind, name, exchange, policy } }: { dependent: Dependent }) {
  return (
    <>
      <Named name={name} /> ({kind === 'queue' ? 'dead-letters to' : 'falls back on'}{' '}
      <Named name={exchange} kind="exchange" />
      {policy !== null && (
        <>
          , by the policy <Named name={policy} />
        </>
      )}
      )
    </>
  );
}
