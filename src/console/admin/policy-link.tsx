import { hrefTo } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { Name } from '../components/name.tsx';

export function PolicyLink({ name, isOperator }: { name: string; isOperator?: boolean }) {
  const { vhost } = useScope();
  return (
    <a href={hrefTo('policies', name, { vhost, level: isOperator ? 'operator' : undefined })}>
      <Name of={name} />
    </a>
  );
}
