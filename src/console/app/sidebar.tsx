import { useEffect, useRef } from 'preact/hooks';
import { nameText } from '../components/format.ts';
import { Icon } from '../components/icon.tsx';
import { FindBox } from '../losses/find.tsx';
import { type BrokerState, StatusLight } from './broker-state.tsx';
import { hrefBackTo, hrefTo, navigate } from './route.ts';
import { hasRole, useScope } from './scope.ts';
import { GROUPS, SECTIONS, type Section } from './sections.ts';
import { Shortcuts } from './shortcuts.tsx';
import { applyTheme, storedTheme, THEMES } from './theme.ts';

export function Sidebar({ current, state, onLogOut }: { current: string; state: BrokerState; onLogOut(): void }) {
  const { user, vhost, vhosts } = useScope();
  const isAllowed = ({ needs }: Section): boolean => !needs || hasRole(user, needs);
  const nav = useRef<HTMLElement>(null);
  // On a phone the links are one row, which scrolls.
  useEffect(() => {
    const link = nav.current?.querySelector<HTMLElement>('[aria-current]');
    if (link) nav.current?.scrollTo({ left: link.offsetLeft - link.offsetWidth });
  }, [current]);
  return (
    <aside class="sidebar">
      <div class="brand">
        <img src="icon.svg" alt="" width="28" height="28" />
        <strong>Leveret</strong>
        <StatusLight state={state} />
      </div>
      <div class="picker">
        <label for="vhost">Vhost</label>
        <select
          id="vhost"
          value={vhost}
          onChange={({ currentTarget }) => navigate(hrefTo(current, undefined, { vhost: currentTarget.value }))}
        >
          {!vhosts.includes(vhost) && (
            <option value={vhost} disabled>
              {vhost ? `${nameText(vhost)} (not available)` : 'none'}
            </option>
          )}
          {vhosts.map((name) => (
            <option key={name} value={name}>
              {nameText(name)}
            </option>
          ))}
        </select>
      </div>
      <FindBox />
      <nav ref={nav} aria-label="Sections">
        {Object.entries(GROUPS).map(([heading, sections]) => (
          <div key={heading}>
            <p>{heading}</p>
            {sections.filter(isAllowed).map(({ id, title }) => (
              <a key={id} href={hrefBackTo(id)} aria-current={id === current ? 'page' : undefined}>
                <Icon name={id} />
                {title}
              </a>
            ))}
          </div>
        ))}
      </nav>
      <footer>
        <div class="picker">
          <label for="theme">Theme</label>
          <select id="theme" onChange={({ currentTarget }) => applyTheme(currentTarget.value)}>
            {THEMES.map((theme) => (
              <option key={theme} selected={theme === storedTheme()}>
                {theme}
              </option>
            ))}
          </select>
        </div>
        <div class="account">
          <span class="clipped">{nameText(user.name)}</span>
          <Shortcuts sections={SECTIONS.filter(isAllowed)} />
          <button type="button" class="quiet" onClick={onLogOut}>
            Log out
          </button>
        </div>
      </footer>
    </aside>
  );
}
