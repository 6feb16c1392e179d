import { formatTime } from '../components/format.ts';
import { LinkTo, RoutingKey } from '../components/links.tsx';
import { type Fact, Facts, factsOf } from '../components/page.tsx';
import { type BodyProps, BodyView } from './body-view.tsx';
import { DeathHistory, deathsOf } from './deaths.tsx';

const DEATH_HEADER = /^x-(death$|(first|last)-death-)/;

export function MessageViewer({ message, facts, ...body }: BodyProps & { facts: Fact[] }) {
  const { headers = {}, ...properties } = message.properties;
  const deaths = deathsOf(message);
  const otherHeaders = factsOf(headers).filter(([name]) => deaths.length === 0 || !DEATH_HEADER.test(name));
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
          ['Arrived', formatTime(message.arrived_at)],
          ...facts,
          ...factsOf(properties),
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
