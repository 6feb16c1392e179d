import { ApiError, path } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import { useScope } from '../app/scope.ts';
import { useFormValues } from '../components/form.tsx';
import { nameText } from '../components/format.ts';
import { pairsIn } from '../components/pairs.ts';

/** By argument or policy key, what is lost while the exchange that it names is missing. */
const LOSSES: [key: RegExp, loss: string][] = [
  [/^(x-)?dead-letter-exchange$/, 'messages that are rejected, expire or are pushed out'],
  [/^alternate-exchange$/, 'messages that match no binding'],
];

/** Warns if that field of pairs, in the surrounding form, names a dead-letter or alternate exchange that is not there. */
export function MissingExchanges({ field }: { field: string }) {
  const pairs = pairsIn(useFormValues().text(field));
  return (
    <>
      {LOSSES.map(([key, loss]) => {
        const name = pairs.find(([given]) => key.test(given))?.[2];
        return name && <IfMissing key={loss} name={name} loss={loss} />;
      })}
    </>
  );
}

function IfMissing({ name, loss }: { name: string; loss: string }) {
  const { error, isOutdated } = useApi(path`exchanges/${useScope().vhost}/${name}?columns=name`);
  if (isOutdated || !(error instanceof ApiError && error.status === 404)) return null;
  return (
    <p class="banner warn" role="status">
      <strong>There is no exchange “{nameText(name)}”.</strong> Until you add it and bind a queue to it, {loss} reach no
      queue.
    </p>
  );
}
