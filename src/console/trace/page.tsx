import { useState } from 'preact/hooks';
import { change, path } from '../api/http.ts';
import { hasRole, useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { InstantButton } from '../components/instant-button.tsx';
import { Filter } from '../components/listing.tsx';
import { chosenTab, Heading, Tabs } from '../components/page.tsx';
import { Loaded } from '../components/states.tsx';
import { HistoryList } from './history-list.tsx';
import { useTrace } from './use-trace.ts';

const TABS: ['All', 'Troubled'] = ['All', 'Troubled'];

export function TracePage() {
  const { vhost, user, query } = useScope();
  const tab = chosenTab(TABS, query.show);
  const [isPaused, setPaused] = useState(false);
  const polled = useTrace(vhost, { text: query.filter ?? '', isTroubled: tab === 'Troubled' }, isPaused);
  const isOn = polled.data?.enabled;
  const hasEvents = (polled.data?.matched ?? 0) > 0;
  const maySwitch = hasRole(user, 'policymaker');
  const target = path`trace/${vhost}`;
  const toggle = () => change('PUT', target, { enabled: !isOn });
  const clear = async (): Promise<string> => {
    await change('DELETE', target);
    setPaused(false);
    return 'The trace is cleared.';
  };
  return (
    <>
      <Heading title="Trace" about="What happened to each message, from publish to its end.">
        {(isOn || isPaused) && (
          <button type="button" onClick={() => setPaused(!isPaused)}>
            {isPaused ? 'Resume' : 'Pause'}
          </button>
        )}
        {polled.data && maySwitch && (
          <>
            <ActionButton label="Clear" title="Clear the trace" variant="danger" run={clear}>
              <p>
                This deletes all events of this vhost’s trace for every user, even those that the filter hides. It
                changes no message.
              </p>
            </ActionButton>
            <InstantButton
              label={isOn ? 'Stop tracing' : 'Start tracing'}
              variant={isOn ? undefined : 'primary'}
              run={toggle}
            />
          </>
        )}
      </Heading>
      {isOn === false && (
        <p class="banner plain">
          <strong>Tracing is off in this vhost.</strong> {hasEvents && 'These events are from before it stopped. '}
          {maySwitch ? 'Start it, then send the message again.' : 'Starting it needs the tag “policymaker”.'}
        </p>
      )}
      {isPaused && isOn && (
        <p class="banner plain">
          <strong>This list is paused.</strong> The broker goes on tracing. Resume to see what is new.
        </p>
      )}
      <div class="card">
        <header>
          <Filter label="Filter by key, queue, id or body" />
          <Tabs param="show" tabs={TABS} current={tab} />
        </header>
        <Loaded polled={polled}>{(trace) => <HistoryList trace={trace} />}</Loaded>
      </div>
    </>
  );
}
