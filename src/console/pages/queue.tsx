import { PolicyLink } from '../admin/policy-link.tsx';
import { change, path } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { Queue } from '../api/types.ts';
import { hrefBackTo, hrefTo, hrefWith, navigate } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { counted, formatBytes, formatCount, formatRate, nameText } from '../components/format.ts';
import { depthFields, History, TRAFFIC } from '../components/history.tsx';
import { Card, chosenTab, Facts, factsOf, Heading, Tabs } from '../components/page.tsx';
import { Loaded } from '../components/states.tsx';
import { DeletionPreview } from '../consequences/deletion.tsx';
import { LossesCard } from '../losses/card.tsx';
import { MessageBrowser } from '../messages/browser.tsx';
import { QueueJobs } from '../toolbox/jobs.tsx';
import { nodeId } from '../topology/graph.ts';
import { AddBinding, BindingsCard } from './bindings.tsx';
import { ConsumersCard } from './consumers.tsx';
import { StreamGroups } from './groups.tsx';
import { HoldersCard } from './holders.tsx';
import { oldestAgeOf, QueueFeatures } from './queues.tsx';

const QUEUE_TABS = ['Messages', 'Charts', 'Bindings', 'Consumers', 'Settings'] as const;
const STREAM_TABS = ['Messages', 'Groups', 'Charts', 'Bindings', 'Consumers', 'Settings'] as const;

type Tab = (typeof STREAM_TABS)[number];

export function QueuePage({ name }: { name: string }) {
  const { vhost, query } = useScope();
  const polled = useApi<Queue>(path`queues/${vhost}/${name}`);
  const isStream = polled.data?.type === 'stream';
  const tabs: [Tab, ...Tab[]] = isStream ? [...STREAM_TABS] : [...QUEUE_TABS];
  const tab = chosenTab(tabs, query.tab);
  return (
    <>
      <Heading title={nameText(name)} within="queues" about={polled.data && <QueueFeatures queue={polled.data} />}>
        {polled.data && <QueueActions queue={polled.data} />}
      </Heading>
      <Loaded polled={polled}>
        {(queue) => (
          <>
            <Facts
              variant="figures"
              of={[
                [isStream ? 'Stored' : 'Ready', formatCount(queue.messages_ready)],
                [
                  'Unacked',
                  <a key="unacked" href={hrefWith({ tab: 'consumers' })}>
                    {formatCount(queue.messages_unacknowledged)}
                  </a>,
                ],
                ['Oldest ready', !isStream && oldestAgeOf(queue)],
                ['Size', formatBytes(queue.message_bytes)],
                ['Consumers', formatCount(queue.consumers)],
                ['In', formatRate(queue.message_stats.publish_details.rate)],
                ['Out', formatRate(queue.message_stats.deliver_get_details.rate)],
              ]}
            />
            <Tabs param="tab" tabs={tabs} current={tab} />
            <QueueTab tab={tab} queue={queue} />
          </>
        )}
      </Loaded>
    </>
  );
}

function QueueTab({ tab, queue }: { tab: Tab; queue: Queue }) {
  const { name, consumer_details: consumers = [] } = queue;
  const target = path`queues/${useScope().vhost}/${name}`;
  switch (tab) {
    case 'Messages':
      return (
        <>
          <QueueJobs queue={name} />
          <MessageBrowser source={{ kind: queue.type === 'stream' ? 'stream' : 'queue', name }} />
          <LossesCard kind="queue" name={name} />
        </>
      );
    case 'Groups':
      return <StreamGroups stream={name} />;
    case 'Charts':
      return <History source={target} rates={TRAFFIC} depths={depthFields()} />;
    case 'Bindings':
      return (
        <BindingsCard title="Bindings to this queue" source={`${target}/bindings`}>
          <AddBinding destination={name} />
        </BindingsCard>
      );
    case 'Consumers':
      return (
        <>
          <ConsumersCard consumers={consumers} />
          <HoldersCard target={target} on="queue" />
        </>
      );
    case 'Settings':
      return (
        <div class="columns">
          <Card title="Arguments">
            <Facts of={factsOf(queue.arguments)} />
          </Card>
          <Card title="From policies" actions={<a href={hrefTo('policies')}>Policies</a>}>
            <Facts
              of={[
                ['Policy', queue.policy ? <PolicyLink key="user" name={queue.policy} /> : 'None applies'],
                [
                  'Operator policy',
                  queue.operator_policy && <PolicyLink key="operator" name={queue.operator_policy} isOperator />,
                ],
                ...factsOf(queue.effective_policy_definition),
              ]}
            />
          </Card>
        </div>
      );
  }
}

function QueueActions({ queue }: { queue: Queue }) {
  const { name, type, messages_ready: ready, messages_delayed: delayed = 0 } = queue;
  const target = path`queues/${useScope().vhost}/${name}`;
  const purge = async (): Promise<string> => {
    await change('DELETE', `${target}/contents`);
    return `Purged ${nameText(name)}.`;
  };
  const remove = async (): Promise<string> => {
    await change('DELETE', target);
    navigate(hrefBackTo('queues'));
    return `Deleted the queue ${nameText(name)}.`;
  };
  return (
    <>
      <a class="button" href={hrefTo('topology', undefined, { focus: nodeId('queue', name) })}>
        Show in topology
      </a>
      <a class="button" href={hrefTo('publish', undefined, { key: name })}>
        Publish here
      </a>
      {type !== 'stream' && (
        <ActionButton label="Purge" title={`Purge ${nameText(name)}?`} variant="danger" run={purge}>
          <p>
            This discards {counted(ready, 'ready message')}
            {delayed > 0 && `, and ${formatCount(delayed)} waiting to retry,`} for good. Unacked ones stay.
          </p>
        </ActionButton>
      )}
      <ActionButton label="Delete" title={`Delete ${nameText(name)}?`} variant="danger" run={remove}>
        <p>
          {type === 'stream'
            ? 'This deletes the stream and its groups permanently.'
            : 'This deletes the queue permanently.'}
        </p>
        <DeletionPreview kind="queue" name={name} />
      </ActionButton>
    </>
  );
}
