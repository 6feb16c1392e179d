import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { useApi } from '../api/polling.ts';
import type { Overview } from '../api/types.ts';
import { nameText } from '../components/format.ts';
import { Notices, notify } from '../components/notices.tsx';
import { Empty, Loaded, OutageContext } from '../components/states.tsx';
import { type BrokerState, StateBanner, useBrokerState } from './broker-state.tsx';
import { keepDraftsFor } from './drafts.ts';
import { hrefTo, navigate, type Route, replaceQuery, useRoute } from './route.ts';
import { hasRole, ScopeContext, useScope } from './scope.ts';
import { SECTIONS } from './sections.ts';
import { Sidebar } from './sidebar.tsx';

const defaultOf = (vhosts: string[] = []): string => (vhosts.includes('/') ? '/' : (vhosts[0] ?? ''));

export function Shell({ onLogOut }: { onLogOut(): void }) {
  const route = useRoute();
  const state = useBrokerState();
  const listed = useApi<{ name: string }[]>('vhosts?columns=name');
  const totals = useApi<Overview>('overview');
  const [user, vhosts, overview] = [state.user.data, listed.data?.map(({ name }) => name), totals.data];
  const vhost = useVhost(route, vhosts);
  // Forms read their drafts as they are first rendered, so this cannot wait for an effect.
  if (user) keepDraftsFor(user.name);

  if (!user || !vhosts || !overview) {
    const error = state.user.error ?? listed.error ?? totals.error;
    return (
      <main class="login">
        <Loaded polled={{ error }}>{() => null}</Loaded>
        {error && (
          <button type="button" onClick={onLogOut}>
            Log out
          </button>
        )}
      </main>
    );
  }
  return (
    <ScopeContext.Provider value={{ user, vhost, vhosts, query: route.query, overview }}>
      <OutageContext.Provider value={state.outage !== undefined}>
        <div class="shell">
          <button type="button" class="skip" onClick={() => document.querySelector('main')?.focus()}>
            Skip to content
          </button>
          <Sidebar current={route.section} state={state} onLogOut={onLogOut} />
          <div>
            <StateBanner state={state} node={overview.node} />
            <Main key={JSON.stringify([vhost, route.section, route.name])} route={route} state={state} />
          </div>
          <Notices />
        </div>
      </OutageContext.Provider>
    </ScopeContext.Provider>
  );
}

/** Returns the vhost in the URL. If that is deleted or taken from the user meanwhile, it moves on to another. */
function useVhost(route: Route, vhosts: string[] | undefined): string {
  const vhost = route.query.vhost ?? defaultOf(vhosts);
  const isAvailable = vhosts?.includes(vhost);
  const lastAvailable = useRef<string | undefined>(undefined);
  useLayoutEffect(() => {
    // The vhost is put in the URL, because someone who is sent the link may have another default.
    if (vhost && !route.query.vhost) replaceQuery({ vhost });
    const [isLost, next] = [!isAvailable && lastAvailable.current === vhost, defaultOf(vhosts)];
    lastAvailable.current = isAvailable ? vhost : undefined;
    if (!isLost || !next) return;
    navigate(hrefTo(route.section, undefined, { vhost: next }));
    notify(`The vhost ${nameText(vhost)} is gone, or no longer yours. You are now in ${nameText(next)}.`);
  }, [vhost, route, isAvailable]);
  return vhost;
}

/** Remounted for each page. It takes the focus, as a newly loaded page would. */
function Main({ route, state }: { route: Route; state: BrokerState }) {
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    // Arrow keys in the vhost picker change the page, and must go on working.
    if (!document.activeElement?.matches('select')) main.current?.focus({ preventScroll: true });
  }, []);
  useEffect(() => scrollTo(0, 0), []);
  return (
    <main ref={main} tabIndex={-1} class={state.outage && 'stale'}>
      <Content route={route} />
    </main>
  );
}

function Content({ route: { section: id, name } }: { route: Route }) {
  const { user, vhost, vhosts } = useScope();
  const section = SECTIONS.find((each) => each.id === id);
  if (!section) {
    return (
      <Empty title="There is no such page">
        Go to the <a href={hrefTo('overview')}>overview</a>.
      </Empty>
    );
  }
  const { Page, Detail, needs, worksWithoutVhost } = section;
  if (needs && !hasRole(user, needs)) {
    return <Empty title={`This page needs the tag “${needs}”`}>Ask an administrator, or log in as one.</Empty>;
  }
  if (!worksWithoutVhost && !vhosts.includes(vhost)) {
    return (
      <Empty title={vhost ? `The vhost “${nameText(vhost)}” is not available to you` : 'You have no vhost'}>
        {vhosts.length > 0 && (
          <>
            Go to <a href={hrefTo(id, undefined, { vhost: defaultOf(vhosts) })}>{nameText(defaultOf(vhosts))}</a>.{' '}
          </>
        )}
        An administrator can add a vhost, and give you permissions in it.
      </Empty>
    );
  }
  return Detail && name ? <Detail name={name} /> : <Page />;
}
