import { exchangeAlias } from '../api/http.ts';
import type { Kind } from '../api/types.ts';
import { hrefTo } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { titleOf } from './format.ts';
import { Icon } from './icon.tsx';
import { Name, Wrapped } from './name.tsx';
import { literalOf, typedOf } from './values.ts';

export function LinkTo({ kind, name }: { kind: Kind; name: string }) {
  const { vhost } = useScope();
  return (
    <a class={`thing ${kind}`} href={hrefTo(`${kind}s`, exchangeAlias(name), { vhost })}>
      <Icon name={`${kind}s`} />
      <Wrapped text={titleOf(kind, name)} />
    </a>
  );
}

export function RoutingKey({ value }: { value: string }) {
  if (!value) return <span class="muted">no key</span>;
  const { type, text } = typedOf(value);
  return <code>{type === 'bytes' ? literalOf(value) : <Name of={text} />}</code>;
}
