// The frame in which a form shows what submitting it would do.
import type { ComponentChildren } from 'preact';
import type { Link, Sample, Subject } from '../../core/consequences/answers.ts';
import { exactJsonOf } from '../../message/exact-json.ts';
import { ApiError, request } from '../api/http.ts';
import { usePolling } from '../api/polling.ts';
import { useHold } from '../components/form.tsx';
import { formatCount, titleOf } from '../components/format.ts';
import { Wrapped } from '../components/name.tsx';
import type { Tone } from '../components/page.tsx';
import { useSettled } from '../components/use-settled.ts';

const MAX_NAMES_SHOWN = 6;

interface PreviewProps<Answer> {
  /** The change itself, as it would be sent. A preview of a file needs a `key` that changes with the file. */
  verb: 'PUT' | 'POST' | 'DELETE';
  target: string;
  body?: object;
  children(answer: Answer): ComponentChildren;
}

/** The form waits for the answer to what it holds now. If there can be none, it says so and lets the user decide. */
export function Preview<Answer>({ verb, target, body, children }: PreviewProps<Answer>) {
  const key = exactJsonOf([verb, target, body instanceof Blob ? null : (body ?? null)]);
  const { key: settledKey, value: load } = useSettled(key, () => request<Answer>(verb, `consequences/${target}`, body));
  const { data, error, isOutdated } = usePolling(settledKey, load);
  const isWaiting = isOutdated === true || key !== settledKey;
  useHold(isWaiting);
  return (
    <Frame isBusy={isWaiting} about={isOutdated ? undefined : settledKey}>
      {error ? <Failure error={error} /> : data === undefined ? <Line>Looking…</Line> : children(data)}
    </Frame>
  );
}

interface FrameProps {
  isBusy?: boolean;
  /** When this changes the lines start afresh, so that consent to one change does not count for another. */
  about?: string | undefined;
  children: ComponentChildren;
}

export function Frame({ isBusy = false, about, children }: FrameProps) {
  return (
    <section class="consequences" aria-label="What this would do" aria-live="polite" aria-busy={isBusy}>
      <h3>What this would do</h3>
      <ul key={about}>{children}</ul>
    </section>
  );
}

export function Failure({ error }: { error: Error }) {
  const isRefusal = error instanceof ApiError && error.status >= 400 && error.status < 500;
  return (
    <Line tone={isRefusal ? 'bad' : 'warn'}>
      <strong>{isRefusal ? 'The broker would refuse this.' : 'This could not be looked up.'}</strong> {error.message}{' '}
      {error instanceof ApiError && error.advice}
    </Line>
  );
}

export function Line({ tone = 'plain', children }: { tone?: Tone; children: ComponentChildren }) {
  return <li class={tone}>{children}</li>;
}

/** The form cannot be submitted until this is ticked. */
export function Consent({ to }: { to: string }) {
  return (
    <li class="consent">
      <label class="check">
        <input type="checkbox" required />
        {to}
      </label>
    </li>
  );
}

/** Shows the first few of a sample, and says how many more there are. */
export function Some<Item>({ of, show }: { of: Sample<Item>; show(item: Item): ComponentChildren }) {
  const shown = of.items.slice(0, MAX_NAMES_SHOWN);
  return (
    <>
      {shown.map((item, index) => [index > 0 && ', ', show(item)])}
      {of.count > shown.length && ` and ${formatCount(of.count - shown.length)} more`}
    </>
  );
}

export function Named({ name, kind }: { name: string; kind?: Subject['kind'] }) {
  return (
    <b>
      <Wrapped text={titleOf(kind, name)} />
    </b>
  );
}

export function Links({ of }: { of: Sample<Link> }) {
  return (
    <Some
      of={of}
      show={({ component, name }) => (
        <>
          {component} <Named name={name} />
        </>
      )}
    />
  );
}

export function Subjects({ of }: { of: Sample<Subject> }) {
  return <Some of={of} show={({ name, kind }) => <Named name={name} kind={kind} />} />;
}
