import { exchangeAlias } from '../api/http.ts';
import type { Kind } from '../api/types.ts';
import { hrefTo } from '../app/route.ts';
import { exchangeTitle } from './format.ts';
import { Icon } from './icon.tsx';

export function LinkTo({ kind, name }: { kind: Kind; name: string }) {
  return (
    <a class={`thing ${kind}`} href={hrefTo(`${kind}s`, exchangeAlias(name))}>
      <Icon name={`${kind}s`} />
      {exchangeTitle(name)}
    </a>
  );
}

export function RoutingKey({ value }: { value: string }) {
  return value ? <code>{value}</code> : <span class="muted">no key</span>;
}
