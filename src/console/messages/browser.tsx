import type { ComponentChildren } from 'preact';
import { change, path, request } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { DelayedMessage, Message, QueuedMessage } from '../api/types.ts';
import { hrefTo, replaceQuery } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { counted, formatTime, nameText } from '../components/format.ts';
import { RoutingKey } from '../components/links.tsx';
import { Pager, pageIn } from '../components/listing.tsx';
import { MessageSelector } from '../components/message-selector.tsx';
import { Badge, Card } from '../components/page.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { bytesOf } from '../components/values.ts';
import { textOf } from './body.ts';
import { deathsOf } from './deaths.tsx';
import { MessageViewer } from './viewer.tsx';

const PAGE_SIZE = 25;
const MAX_BODY_BYTES = 65_536;
const PREVIEW_BASE64_CHARS = 160;

/** Requests one more than a page, to tell whether another page follows. */
const searchFor = (page: number): string =>
  `offset=${(page - 1) * PAGE_SIZE}&count=${PAGE_SIZE + 1}&truncate=${MAX_BODY_BYTES}&encoding=base64`;

/** Fetches the whole body of the message at this place in a list. The list may have moved on meanwhile. */
async function wholePayload<Item extends Message>(source: string, offset: number, isSame: (item: Item) => boolean) {
  const { items } = await request<{ items: Item[] }>('GET', `${source}?offset=${offset}&count=1&encoding=base64`);
  const whole = items.find(isSame);
  if (!whole) throw new Error('The message moved before all of its body was read. Choose “Download” to try again.');
  return whole.payload;
}

export function QueueBrowser({ queue, canReplay }: { queue: string; canReplay: boolean }) {
  const { vhost, query } = useScope();
  const [target, page] = [path`queues/${vhost}/${queue}`, pageIn(query)];
  const polled = useApi<{ total: number; items: QueuedMessage[] }>(`${target}/messages?${searchFor(page)}`);
  const actions = polled.data && (
    <>
      <Pager page={page} size={PAGE_SIZE} total={polled.data.total} />
      {canReplay && polled.data.items.some(isReplayable) && (
        <ActionButton label="Replay all" title="Replay all dead letters?" run={() => replay(target, {})}>
          <p>Each ready dead letter leaves this queue for the one where it last died. Other messages stay.</p>
        </ActionButton>
      )}
    </>
  );
  const empty = (
    <Empty title="No messages here">
      <a href={hrefTo('publish', undefined, { key: queue })}>Publish one</a>, or see in the{' '}
      <a href={hrefTo('trace', undefined, { filter: queue })}>trace</a> what became of earlier ones.
    </Empty>
  );
  return (
    <Card title="Messages" actions={actions}>
      <Loaded polled={polled}>
        {({ items }) => (
          <MessageSelector
            items={items.slice(0, PAGE_SIZE)}
            idOf={idOf}
            empty={empty}
            missingText="It has left this page of the queue. Choose another, or look for it in the trace."
            summary={(message) => (
              <Summary message={message} atMs={message.arrived_at}>
                {message.state !== 'ready' && <Badge tone="busy">{message.state}</Badge>}
                {deathsOf(message).length > 0 && <Badge tone="warn">dead letter</Badge>}
              </Summary>
            )}
            detail={(message) => (
              <QueuedViewer
                key={idOf(message)}
                message={message}
                offset={(page - 1) * PAGE_SIZE + items.indexOf(message)}
                target={target}
                canReplay={canReplay}
              />
            )}
          />
        )}
      </Loaded>
    </Card>
  );
}

interface QueuedViewerProps {
  message: QueuedMessage;
  offset: number;
  target: string;
  canReplay: boolean;
}

function QueuedViewer({ message, offset, target, canReplay }: QueuedViewerProps) {
  const { id, expires_at: expiresAtMs, redelivered } = message;
  const replaying = canReplay && isReplayable(message) && (
    <ActionButton
      key={id}
      label="Replay"
      title="Replay this dead letter?"
      variant="primary"
      run={() => replay(target, { id })}
    >
      <p>It leaves this queue for {nameText(String(deathsOf(message)[0]?.queue))}, where it last died.</p>
    </ActionButton>
  );
  return (
    <MessageViewer
      message={message}
      loadWhole={() =>
        wholePayload<QueuedMessage>(`${target}/messages`, offset, (each) => idOf(each) === idOf(message))
      }
      actions={replaying}
      facts={[
        ['Expires', expiresAtMs !== null && formatTime(expiresAtMs)],
        ['Redelivered', redelivered && 'Yes'],
      ]}
    />
  );
}

/** In a stream the id is an offset, which is unique only within its partition. */
function idOf({ id, properties }: QueuedMessage): string {
  const partition = properties.headers?.['x-stream-partition'];
  return typeof partition === 'number' ? `${partition}-${id}` : String(id);
}

const isReplayable = (message: QueuedMessage): boolean => message.state === 'ready' && deathsOf(message).length > 0;

async function replay(target: string, which: { id?: number }): Promise<string> {
  const { replayed, skipped } = await change<{ replayed: number; skipped: number }>('POST', `${target}/replay`, which);
  replaceQuery({ message: undefined, page: undefined });
  return `Replayed ${counted(replayed, 'message')}${skipped > 0 ? `, and skipped ${skipped}` : ''}.`;
}

/** Delayed messages have no ids, so each is identified by its due time and its position among those due then. */
const delayedIdOf = (message: DelayedMessage, items: DelayedMessage[]): string =>
  `${message.due_at}-${items.filter(({ due_at }) => due_at === message.due_at).indexOf(message)}`;

export function DelayedBrowser({ exchange }: { exchange: string }) {
  const { vhost, query } = useScope();
  const page = pageIn(query);
  const source = path`exchanges/${vhost}/${exchange}/delayed`;
  const polled = useApi<{ items: DelayedMessage[] }>(`${source}?${searchFor(page)}`);
  const known = (page - 1) * PAGE_SIZE + (polled.data?.items.length ?? 0);
  return (
    <Card title="Delayed messages" actions={<Pager page={page} size={PAGE_SIZE} total={known} isOpenEnded />}>
      <Loaded polled={polled}>
        {({ items }) => (
          <MessageSelector
            items={items.slice(0, PAGE_SIZE)}
            idOf={(message) => delayedIdOf(message, items)}
            empty={<Empty title="Nothing is waiting">Publish with the header x-delay, in milliseconds.</Empty>}
            missingText="It has fallen due. Choose another."
            summary={(message) => <Summary message={message} atMs={message.due_at} />}
            detail={(message) => (
              <MessageViewer
                key={delayedIdOf(message, items)}
                message={message}
                facts={[['Due', formatTime(message.due_at)]]}
                loadWhole={() =>
                  wholePayload<DelayedMessage>(
                    source,
                    (page - 1) * PAGE_SIZE + items.indexOf(message),
                    (each) => each.due_at === message.due_at && each.payload_bytes === message.payload_bytes,
                  )
                }
              />
            )}
          />
        )}
      </Loaded>
    </Card>
  );
}

function Summary({ message, atMs, children }: { message: Message; atMs: number; children?: ComponentChildren }) {
  const preview = textOf(bytesOf(message.payload.slice(0, PREVIEW_BASE64_CHARS))) ?? 'binary';
  return (
    <>
      <span class="line">
        <RoutingKey value={message.routing_key} />
        {children}
        <time>{formatTime(atMs)}</time>
      </span>
      <span class="clipped muted">{preview || 'empty'}</span>
    </>
  );
}
