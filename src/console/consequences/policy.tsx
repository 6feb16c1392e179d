import type { ComponentChildren } from 'preact';
import type {
  Drop,
  Groups,
  PolicyConsequences,
  PolicyLosses,
  Sample,
  Subject,
} from '../../core/consequences/answers.ts';
import { counted, formatCount, formatDuration } from '../components/format.ts';
import type { Tone } from '../components/page.tsx';
import { literalOf } from '../components/values.ts';
import { Consent, Line, Named, Some, Subjects } from './preview.tsx';

const TIE = ' The priorities are equal, so the name that sorts first wins. Give one a higher priority.';

export function PolicyReport({ answer, isDeletion }: { answer: PolicyConsequences; isDeletion?: boolean }) {
  return (
    <>
      <LossLines losses={answer} />
      {!isDeletion && (
        <Line tone={answer.covers.count > 0 ? 'plain' : 'warn'}>
          {answer.covers.count > 0 ? (
            <>
              It covers <Subjects of={answer.covers} />.
            </>
          ) : (
            'It covers nothing that exists now.'
          )}
        </Line>
      )}
      {isDeletion && answer.stops_covering.count === 0 && <Line>It covers nothing now, so nothing changes.</Line>}
      <GroupLines of={answer.stops_covering} tone="warn">
        {(group) => (
          <>
            It stops covering <Subjects of={group} />.{' '}
            {group.policy === null ? (
              'No other takes its place.'
            ) : (
              <>
                <Named name={group.policy} /> takes its place.
              </>
            )}
          </>
        )}
      </GroupLines>
      <RankLines answer={answer} />
      <GroupLines of={answer.settings}>
        {(group) => (
          <>
            <code>{group.key}</code> goes from {settingText(group.before)} to {settingText(group.after)} for{' '}
            <Subjects of={group} />.
          </>
        )}
      </GroupLines>
      <LossConsent losses={[answer]} />
    </>
  );
}

/** Lists where another policy outranks this one, and where this one outranks another. */
export function RankLines({ answer }: { answer: PolicyConsequences }) {
  return (
    <>
      <GroupLines of={answer.unfit} tone="warn">
        {(group) => (
          <>
            None of it applies to <Subjects of={group} />, because {group.type} queues do not take{' '}
            <code>{group.keys.join(', ')}</code>.
          </>
        )}
      </GroupLines>
      <GroupLines of={answer.overrides} tone="warn">
        {(group) => (
          <>
            It overrides <Named name={group.policy} /> for <Subjects of={group} />: only one policy applies.
            {group.tie && TIE}
          </>
        )}
      </GroupLines>
      <GroupLines of={answer.overridden_by} tone="warn">
        {(group) => (
          <>
            <Named name={group.policy} /> applies instead to <Subjects of={group} />.{group.tie && TIE}
          </>
        )}
      </GroupLines>
      <GroupLines of={answer.overruled}>
        {(group) => (
          <>
            An argument or the other kind of policy keeps <code>{group.key}</code> at {settingText(group.value)} for{' '}
            <Subjects of={group} />.
          </>
        )}
      </GroupLines>
    </>
  );
}

export function LossLines({ losses: { drops, expiring }, vhost }: { losses: PolicyLosses; vhost?: string }) {
  const place = vhost !== undefined && (
    <>
      {' '}
      in <Named name={vhost} />
    </>
  );
  return (
    <>
      {drops.count > 0 && (
        <Line tone="bad">
          <strong>It drops {amountOf(drops)} at once</strong>
          {place}: <Some of={drops} show={(drop) => <DropOf drop={drop} />} />.
        </Line>
      )}
      {expiring.count > 0 && (
        <Line tone="bad">
          <strong>It deletes {counted(expiring.count, 'queue')} if left unused</strong>
          {place}:{' '}
          <Some
            of={expiring}
            show={({ name, messages, after_ms }) => (
              <>
                <Named name={name} /> ({counted(messages, 'message')}, after {formatDuration(after_ms)})
              </>
            )}
          />
          .
        </Line>
      )}
    </>
  );
}

export function LossConsent({ losses }: { losses: PolicyLosses[] }) {
  // The queues that hold the most come first.
  const losesMessages = losses.some(({ drops, expiring }) => drops.count > 0 || expiring.items[0]?.messages);
  return losesMessages ? <Consent to="I accept that these messages are removed" /> : null;
}

function DropOf({ drop: { name, messages, ready, dead_letter_exchange: exchange } }: { drop: Drop }) {
  return (
    <>
      {formatCount(messages)} of {formatCount(ready)} from <Named name={name} />
      {exchange !== null && (
        <>
          {' '}
          (dead-lettered to <Named name={exchange} kind="exchange" />)
        </>
      )}
    </>
  );
}

interface GroupLinesProps<Common> {
  of: Groups<Common>;
  tone?: Tone;
  children(group: Common & Sample<Subject>): ComponentChildren;
}

function GroupLines<Common>({ of: { count, items }, tone, children }: GroupLinesProps<Common>) {
  return (
    <>
      {items.map((group, index) => (
        <Line key={index} tone={tone}>
          {children(group)}
        </Line>
      ))}
      {count > items.length && <Line tone={tone}>And {formatCount(count - items.length)} more like these.</Line>}
    </>
  );
}

const amountOf = ({ messages, estimated }: PolicyLosses['drops']): string =>
  `${estimated ? 'about ' : ''}${counted(messages, 'message')}`;

const settingText = (value: unknown): string => (value === null ? 'not set' : literalOf(value));
