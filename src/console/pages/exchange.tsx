import { change, path } from '../api/http.ts';
import { isBuiltInExchange } from '../api/names.ts';
import { useApi } from '../api/polling.ts';
import type { Exchange } from '../api/types.ts';
import { hrefBackTo, hrefTo, navigate } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { exchangeTitle, nameText } from '../components/format.ts';
import { History } from '../components/history.tsx';
import { Badge, Heading } from '../components/page.tsx';
import { Loaded } from '../components/states.tsx';
import { DeletionPreview } from '../consequences/deletion.tsx';
import { LossesCard } from '../losses/card.tsx';
import { MessageBrowser } from '../messages/browser.tsx';
import { nodeId } from '../topology/graph.ts';
import { AddBinding, BindingsCard } from './bindings.tsx';
import { ExchangeFeatures } from './exchanges.tsx';

const RATES = { In: ['message_stats.publish_in'], Out: ['message_stats.publish_out'] };

export function ExchangePage({ name: alias }: { name: string }) {
  const target = path`exchanges/${useScope().vhost}/${alias}`;
  const polled = useApi<Exchange>(target);
  const exchange = polled.data;
  const about = exchange && (
    <>
      <Badge tone="busy">{exchange.type}</Badge>
      <ExchangeFeatures exchange={exchange} />
    </>
  );
  return (
    <>
      <Heading title={exchangeTitle(exchange?.name ?? alias)} within="exchanges" about={about}>
        {exchange && <ExchangeActions exchange={exchange} target={target} />}
      </Heading>
      <Loaded polled={polled}>
        {({ name, type }) => (
          <>
            <History source={target} rates={RATES} />
            {type === 'x-delayed-message' && <MessageBrowser source={{ kind: 'delayed', name }} />}
            {name === '' ? (
              <p class="banner plain">The default exchange sends each message to the queue that its key names.</p>
            ) : (
              <>
                <BindingsCard title="Bindings from this exchange" source={`${target}/bindings/source`}>
                  <AddBinding source={name} />
                </BindingsCard>
                <BindingsCard
                  title="Bindings to this exchange"
                  source={`${target}/bindings/destination`}
                  param="incoming"
                >
                  <AddBinding destination={name} kind="exchange" />
                </BindingsCard>
              </>
            )}
            <LossesCard kind="exchange" name={name} />
          </>
        )}
      </Loaded>
    </>
  );
}

function ExchangeActions({ exchange: { name, internal }, target }: { exchange: Exchange; target: string }) {
  const remove = async (): Promise<string> => {
    await change('DELETE', target);
    navigate(hrefBackTo('exchanges'));
    return `Deleted the exchange ${nameText(name)}.`;
  };
  return (
    <>
      <a class="button" href={hrefTo('topology', undefined, { focus: nodeId('exchange', name) })}>
        Show in topology
      </a>
      {!internal && (
        <a class="button" href={hrefTo('publish', undefined, { exchange: name })}>
          Publish here
        </a>
      )}
      {!isBuiltInExchange(name) && (
        <ActionButton label="Delete" title={`Delete ${nameText(name)}?`} variant="danger" run={remove}>
          <p>This deletes the exchange permanently. Publishing to it will be an error.</p>
          <DeletionPreview kind="exchange" name={name} />
        </ActionButton>
      )}
    </>
  );
}
