import type { Disconnection, PermissionConsequences } from '../../core/consequences/answers.ts';
import { counted } from '../components/format.ts';
import { Line, Named, Subjects } from './preview.tsx';

export function PermissionReport({
  answer: { rights, closed_channels: closed, disconnection },
}: {
  answer: PermissionConsequences;
}) {
  const changes = Object.entries(rights).filter(([, { gains, loses }]) => gains.count + loses.count > 0);
  return (
    <>
      {disconnection && <DisconnectionLines of={disconnection} />}
      {closed > 0 && (
        <Line tone="bad">
          <strong>It closes {counted(closed, 'channel')} at once</strong>, for consuming from a queue that the user may
          no longer read.
        </Line>
      )}
      {changes.map(([right, { loses, gains }]) => [
        loses.count > 0 && (
          <Line key={`-${right}`} tone="warn">
            The user can no longer {VERBS[right]} <Subjects of={loses} />.
          </Line>
        ),
        gains.count > 0 && (
          <Line key={right}>
            The user can newly {VERBS[right]} <Subjects of={gains} />.
          </Line>
        ),
      ])}
      {changes.length === 0 && <Line>It changes no right to a queue or an exchange that exists now.</Line>}
    </>
  );
}

const VERBS: Record<string, string> = { configure: 'configure', write: 'write to', read: 'read from' };

export function DisconnectionLines({ of }: { of: Disconnection }) {
  const { vhost, connections, consumers, unacked, deleted_queues: queues, messages } = of;
  return (
    <>
      <Line tone="warn">
        It closes {counted(connections, 'connection')} to <Named name={vhost} />, with {counted(consumers, 'consumer')}{' '}
        and {counted(unacked, 'unacked message')}.
      </Line>
      {queues.count > 0 && (
        <Line tone="bad">
          <strong>It discards {counted(messages, 'message')}</strong>, with the exclusive or auto-delete queues{' '}
          <Subjects of={queues} />.
        </Line>
      )}
    </>
  );
}
