// The layout components that pages share: headings, cards, badges and tabs.
import type { ComponentChildren } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Table } from '../api/types.ts';
import { hrefBackTo, hrefWith } from '../app/route.ts';
import { nameText } from './format.ts';
import { Wrapped } from './name.tsx';
import { Value } from './value.tsx';
import { literalOf } from './values.ts';

interface HeadingProps {
  title: string;
  about?: ComponentChildren;
  /** The section that lists this item. */
  within?: string;
  /** The action buttons. */
  children?: ComponentChildren;
}

export function Heading({ title, about, within, children }: HeadingProps) {
  useEffect(() => {
    document.title = `${title} · Leveret`;
  }, [title]);
  return (
    <header class="heading">
      <div>
        {within && (
          <a class="crumb" href={hrefBackTo(within)}>
            ← All {within}
          </a>
        )}
        <h1>
          <Wrapped text={title} />
        </h1>
        {about && <p class="muted">{about}</p>}
      </div>
      <div class="actions">{children}</div>
    </header>
  );
}

export function Card(props: { title: string; actions?: ComponentChildren; children: ComponentChildren }) {
  return (
    <section class="card" aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        <div class="actions">{props.actions}</div>
      </header>
      {props.children}
    </section>
  );
}

export type Fact = [label: string, value: ComponentChildren];

/** Facts without a value are left out. */
export function Facts({ of, variant = 'facts' }: { of: Fact[]; variant?: 'facts' | 'figures' }) {
  return (
    <dl class={variant}>
      {of
        .filter(([, value]) => value !== undefined && value !== null && value !== false)
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export const factsOf = (table: Table): Fact[] =>
  Object.entries(table).map(([name, value]) => [nameText(name), <Value key={name} of={value} />]);

export type Tone = 'plain' | 'good' | 'busy' | 'warn' | 'bad';

export function Badge({ tone = 'plain', children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** Shows a badge for each flag that is set. */
export function Flags({ of }: { of: Record<string, unknown> }) {
  return (
    <>
      {Object.keys(of)
        .filter((label) => of[label])
        .map((label) => (
          <Badge key={label}>
            <Wrapped text={label} />
          </Badge>
        ))}
    </>
  );
}

export function Pairs({ of }: { of: Table }) {
  return (
    <Flags
      of={Object.fromEntries(
        Object.entries(of).map(([name, value]) => [`${nameText(name)} = ${literalOf(value)}`, true]),
      )}
    />
  );
}

/** Shows tabs as links that set one query parameter. */
export function Tabs({ param, tabs, current }: { param: string; tabs: string[]; current: string }) {
  return (
    <nav class="tabs" aria-label={`Choice of ${param}`}>
      {tabs.map((tab) => (
        <a key={tab} href={hrefWith({ [param]: tab.toLowerCase() })} aria-current={tab === current}>
          {tab}
        </a>
      ))}
    </nav>
  );
}

/** The tab that the query asks for, or else the first. */
export function chosenTab<Tab extends string>(tabs: [Tab, ...Tab[]], wanted: string | undefined): Tab {
  return tabs.find((tab) => tab.toLowerCase() === wanted) ?? tabs[0];
}
