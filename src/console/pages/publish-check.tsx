// What would become of a message, said before it is published.
import { exchangeAlias, path, request } from '../api/http.ts';
import type { PublishCheck } from '../api/types.ts';
import { listOfFew, nameText } from '../components/format.ts';
import { parsePairs } from '../components/pairs.ts';
import { jsonOfText } from '../components/values.ts';

const REFUSALS: Record<NonNullable<PublishCheck['refusal']>, string> = {
  permission: 'You may not write to this exchange. An administrator can give this permission, under Users.',
  topic_permission: 'Your topic permissions do not allow this key. Use another, or ask an administrator.',
  internal: 'This exchange is internal. Publish to an exchange that is bound to it.',
  too_large: 'The body is larger than the broker takes. Send a smaller one.',
  alarm: 'Publishers are blocked. Try again when the alarm has cleared.',
};

export interface Probe {
  readonly exchange: string;
  readonly key: string;
  readonly headers: string;
  readonly bodyBytes: number;
}

export async function checkPublish(vhost: string, { exchange, key, headers, bodyBytes }: Probe): Promise<PublishCheck> {
  return request('POST', path`exchanges/${vhost}/${exchangeAlias(exchange)}/check-publish`, {
    routing_key: jsonOfText(key),
    headers: parsePairs(headers),
    payload_bytes: bodyBytes,
  });
}

function namesOf({ queues }: PublishCheck, overflow: 'refuses' | 'drops_head'): string {
  return listOfFew(queues.filter((queue) => queue.overflow === overflow).map(({ name }) => nameText(name)));
}

/** Whether no queue would keep the message, although its route may lead to some. */
export const isRefused = ({ refusal, queues, delayed }: PublishCheck): boolean =>
  refusal !== null || (!delayed && queues.length > 0 && queues.every(({ overflow }) => overflow === 'refuses'));

export function PublishWarnings({ check }: { check: PublishCheck }) {
  const warning = (tone: string, summary: string, advice: string) => (
    <p class={`banner ${tone}`}>
      <strong>{summary}</strong> {advice}
    </p>
  );
  if (check.refusal) return warning('bad', 'It will be refused.', REFUSALS[check.refusal]);
  if (check.delayed && check.queues.length === 0)
    return warning(
      'bad',
      'Will reach no queue.',
      'No binding matches. Add one before the delay is over, or it is lost.',
    );
  const [refusing, dropping] = [namesOf(check, 'refuses'), namesOf(check, 'drops_head')];
  return (
    <>
      {refusing && warning('bad', `Full, and will refuse it: ${refusing}.`, 'Consume from there, or raise the limit.')}
      {dropping && warning('warn', `Full: ${dropping}.`, 'Publishing pushes out the oldest message there.')}
    </>
  );
}
