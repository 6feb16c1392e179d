// An edit is saved only over the version that it began with, so it never undoes what someone else has done meanwhile.
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { ApiError, type Condition, request } from '../api/http.ts';
import { usePolling } from '../api/polling.ts';
import { useFieldValue } from '../components/fields.tsx';
import { type FormValues, useHold } from '../components/form.tsx';
import { Loaded } from '../components/states.tsx';

/** Stands in for the ETag of something that does not exist. */
const ABSENT = 'absent';

export const IF_NEW: Condition = { 'if-none-match': '*' };

interface Version<Data> {
  readonly tag: string;
  readonly data: Data | undefined;
}

interface VersionedProps<Data> {
  target: string;
  /** As "this policy". */
  subject: string;
  /** Without this, the edit of something that has been deleted cannot be saved. */
  mayAddAgain?: boolean;
  /** Shows the version that someone else has saved. */
  show(data: Data): ComponentChildren;
  /** The fields. `data` is undefined if there is nothing at the target yet. */
  children(data: Data | undefined): ComponentChildren;
}

/** The condition under which the form's edit of that target is to be saved. */
export function conditionOf(formValues: FormValues, target: string): Condition {
  const tag = formValues.text(fieldFor(target));
  return tag === ABSENT ? IF_NEW : { 'if-match': tag };
}

const fieldFor = (target: string): string => `version ${target}`;

export function Versioned<Data>(props: VersionedProps<Data>) {
  const { target } = props;
  const polled = usePolling(target, () => versionAt<Data>(target));
  const present = polled.isOutdated ? undefined : polled.data;
  useHold(!present);
  return present ? (
    <Editing key={target} {...props} present={present} />
  ) : (
    <Loaded polled={{ error: polled.error }}>{() => null}</Loaded>
  );
}

async function versionAt<Data>(target: string): Promise<Version<Data>> {
  let tag = '';
  const onHeaders = (headers: Headers): void => {
    // A proxy may remove the ETag. `*` then still keeps an edit from recreating what was deleted.
    tag = headers.get('etag') ?? '*';
  };
  try {
    const data = await request<Data>('GET', target, undefined, { onHeaders });
    return { tag, data };
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return { tag: ABSENT, data: undefined };
    throw error;
  }
}

function Editing<Data>({
  target,
  subject,
  mayAddAgain,
  show,
  children,
  present,
}: VersionedProps<Data> & { present: Version<Data> }) {
  const [first] = useState(present.data);
  const [tag, setTag] = useFieldValue({ name: fieldFor(target), initial: present.tag });
  // A draft remembers the version that it began with.
  useLayoutEffect(() => setTag(tag), []);
  const marker = useRef<HTMLInputElement>(null);
  // The fields arrive after the dialog has opened, and so after the browser has put the focus on its first button.
  useLayoutEffect(() => {
    if (document.activeElement instanceof HTMLButtonElement)
      marker.current?.form?.querySelector<HTMLElement>('input:not([type=hidden]), select')?.focus();
  }, []);
  const isGone = present.data === undefined;
  const isBlocked = tag !== present.tag || (isGone && !mayAddAgain);
  useHold(isBlocked);
  const keepMine = ({ currentTarget }: { currentTarget: HTMLButtonElement }): void => {
    currentTarget.form?.querySelector<HTMLElement>('[type=submit]')?.focus();
    setTag(present.tag);
  };
  return (
    <>
      <input ref={marker} type="hidden" name={fieldFor(target)} value={tag} />
      {children(first)}
      {isBlocked && (
        <div class="banner warn conflict" role="alert">
          <strong>
            Someone has {isGone ? 'deleted' : 'changed'} {subject} since you began.
          </strong>
          {present.data !== undefined && <div>It is now: {show(present.data)}</div>}
          {isGone && !mayAddAgain ? (
            'Your edit cannot be saved. Cancel it.'
          ) : (
            <button type="button" onClick={keepMine}>
              Go on with my version
            </button>
          )}
        </div>
      )}
    </>
  );
}
