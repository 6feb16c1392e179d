import type { Message } from '../api/types.ts';
import { hrefTo } from '../app/route.ts';
import { formatTime, nameText } from '../components/format.ts';
import { LinkTo, RoutingKey } from '../components/links.tsx';
import { Name } from '../components/name.tsx';
import { type Fact, Facts, factsOf } from '../components/page.tsx';
import { TextWithType } from '../components/value.tsx';
import { Taker } from '../pages/holders.tsx';
import { type BodyProps, BodyView } from './body-view.tsx';
import { DeathHistory, deathsOf, FirstAddress, firstAddressOf } from './deaths.tsx';
import { shownOf } from './typed-headers.ts';

const DEATH_HEADER = /^x-(death$|(first|last)-death-)/;

export function MessageViewer({ message, ...body }: BodyProps) {
  const { headers, timestamp, ...properties } = message.properties;
  const [deaths, firstAddress] = [deathsOf(message), firstAddressOf(message)];
  const otherHeaders = Object.entries(message.typed_headers)
    .filter(([name]) => deaths.length === 0 || !DEATH_HEADER.test(name))
    .map(([name, field]): Fact => [nameText(name), <TypedField key={name} of={field} />]);
  return (
    <section class="detail" aria-label="Selected message">
      <BodyView message={message} {...body} />
      {deaths.length > 0 && (
        <>
          <h3>Death history</h3>
          <DeathHistory deaths={deaths} />
        </>
      )}
      <h3>Properties</h3>
      <Facts
        of={[
          ['Exchange', <LinkTo key="exchange" kind="exchange" name={message.exchange} />],
          ['Routing key', <RoutingKey key="key" value={message.routing_key} />],
          ['First sent to', firstAddress && <FirstAddress key="first" {...firstAddress} />],
          ...placeOf(message),
          ...factsOf(properties),
          ['timestamp', timestamp !== undefined && <TypedField key="timestamp" of={{ timestamp }} />],
        ]}
      />
      {otherHeaders.length > 0 && (
        <>
          <h3>Headers</h3>
          <Facts of={otherHeaders} />
        </>
      )}
    </section>
  );
}

function placeOf(message: Message): Fact[] {
  const { id, partition, due_at: dueMs, expires_at: expiresAtMs, held_by: holder } = message;
  const isInWorkQueue = partition === undefined && dueMs === undefined;
  return [
    ['Offset', partition !== undefined && `${id}, in partition ${partition}`],
    ['Arrived', formatTime(message.arrived_at)],
    ['Due', dueMs !== undefined && formatTime(dueMs)],
    ['Expires', expiresAtMs !== null && formatTime(expiresAtMs)],
    ['Delivery count', isInWorkQueue && message.delivery_count],
    ['Redelivered', message.redelivered && 'Yes'],
    [
      'Held by',
      holder && (
        <>
          <Taker holder={holder} /> on{' '}
          <a class="underlined" href={hrefTo('connections', holder.connection)}>
            <Name of={holder.connection_name || holder.connection} />
          </a>
          , since {formatTime(holder.since)}
        </>
      ),
    ],
  ];
}

function TypedField({ of }: { of: unknown }) {
  return <TextWithType {...shownOf(of)} />;
}
