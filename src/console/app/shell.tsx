import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { useApi } from '../api/polling.ts';
import type { Identity, Overview } from '../api/types.ts';
import { Notices } from '../components/notices.tsx';
import { useReadings } from '../components/readings.ts';
import { Empty, Loaded } from '../components/states.tsx';
import { hrefTo, type Route, replaceQuery, useRoute } from './route.ts';
import { hasRole, ScopeContext, useScope } from './scope.ts';
import { SECTIONS } from './sections.ts';
import { Sidebar } from './sidebar.tsx';

export function Shell({ onLogOut }: { onLogOut(): void }) {
  const route = useRoute();
  const user = useApi<Identity>('whoami');
  const vhosts = useApi<{ name: string }[]>('vhosts?columns=name').data?.map(({ name }) => name);
  const overview = useApi<Overview>('overview').data;
  const readings = useReadings(overview);
  const vhost = route.query.vhost ?? (vhosts?.includes('/') ? '/' : vhosts?.[0]) ?? '';
  // The vhost is put in the URL, because someone who is sent the link may have another default.
  useLayoutEffect(() => {
    if (vhost && !route.query.vhost) replaceQuery({ vhost });
  }, [vhost, route]);

  if (!user.data || !vhosts || !overview) {
    return (
      <main class="login">
        <Loaded polled={{ error: user.error }}>{() => null}</Loaded>
        {user.error && (
          <button type="button" onClick={onLogOut}>
            Log out
          </button>
        )}
      </main>
    );
  }
  return (
    <ScopeContext.Provider value={{ user: user.data, vhost, vhosts, query: route.query, overview, readings }}>
      <div class="shell">
        <button type="button" class="skip" onClick={() => document.querySelector('main')?.focus()}>
          Skip to content
        </button>
        <Sidebar current={route.section} isLive={!user.error} onLogOut={onLogOut} />
        <Main key={JSON.stringify([vhost, route.section, route.name])} route={route} />
        <Notices />
      </div>
    </ScopeContext.Provider>
  );
}

/** Remounted for each page. It takes the focus, as a newly loaded page would. */
function Main({ route }: { route: Route }) {
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    // Arrow keys in the vhost picker change the page, and must go on working.
    if (!document.activeElement?.matches('select')) main.current?.focus({ preventScroll: true });
  }, []);
  useEffect(() => scrollTo(0, 0), []);
  return (
    <main ref={main} tabIndex={-1}>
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
      <Empty title={vhost ? `The vhost “${vhost}” is not available to you` : 'You have no vhost'}>
        Pick another in the sidebar, or have an administrator add it and give you permissions in it.
      </Empty>
    );
  }
  return Detail && name ? <Detail name={name} /> : <Page />;
}
