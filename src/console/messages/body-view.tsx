import type { ComponentChildren } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import { errorOf } from '../api/errors.ts';
import type { Message } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { formatBytes } from '../components/format.ts';
import { chosenTab, Tabs } from '../components/page.tsx';
import { saveFile } from '../components/save-file.ts';
import { ErrorMessage } from '../components/states.tsx';
import { bytesOf } from '../components/values.ts';
import { hexDump, indentedJson, isJson, textOf } from './body.ts';
import { type Bytes, MAX_UNPACKED_BYTES, packingOf, unpack } from './unpack.ts';

type View = 'JSON' | 'Text' | 'Hex';

/** A larger body is fetched only to be downloaded, and only its start is shown. */
const MAX_SHOWN_BYTES = 2_000_000;
/** Each coloured token is an element, and many make the page slow. */
const MAX_COLOURED_CHARS = 200_000;

export interface BodyProps {
  /** Its payload may be only the start of its body. */
  message: Message;
  /** Resolves with the whole payload, in Base64. */
  loadWhole(): Promise<string>;
  actions?: ComponentChildren;
}

interface Body {
  readonly bytes: Bytes;
  readonly packing?: string | undefined;
  readonly unpacked?: Bytes | undefined;
}

/** Give it a key for each message, since it loads its body once. */
export function BodyView({ message, loadWhole, actions }: BodyProps) {
  const size = message.payload_bytes;
  const [body, setBody] = useState<Body>(() => ({ bytes: bytesOf(message.payload) }));
  const [error, setError] = useState<Error>();
  const complete = async (): Promise<Bytes> => {
    const bytes = body.bytes.length < size ? bytesOf(await loadWhole()) : body.bytes;
    const packing = packingOf(bytes, message.properties.content_encoding);
    setBody({ bytes, packing, unpacked: packing && (await unpack(bytes, packing)) });
    setError(undefined);
    return bytes;
  };
  const fail = (thrown: unknown) => setError(errorOf(thrown));
  useEffect(() => {
    if (size <= MAX_SHOWN_BYTES) complete().catch(fail);
  }, []);

  const { packing, unpacked } = body;
  const shown = useMemo(() => (unpacked ?? body.bytes).subarray(0, MAX_SHOWN_BYTES), [unpacked, body.bytes]);
  const fullSize = unpacked?.length ?? size;
  const views = useMemo(() => viewsOf(shown), [shown]);
  const view = chosenTab(views, useScope().query.view);
  const content = useMemo(() => render(shown, view), [shown, view]);
  return (
    <>
      <header>
        <Tabs param="view" tabs={views} current={view} />
        <span class="muted">
          {shown.length < fullSize && `The first ${formatBytes(shown.length)} of `}
          {formatBytes(fullSize)}
          {unpacked && `, unpacked from ${formatBytes(size)} of ${packing}`}
          {packing &&
            !unpacked &&
            `, which is not valid ${packing} or unpacks to over ${formatBytes(MAX_UNPACKED_BYTES)}`}
        </span>
        <div class="actions">
          <button type="button" onClick={() => complete().then(download, fail)}>
            Download
          </button>
          {unpacked && (
            <button type="button" onClick={() => download(unpacked)}>
              Download unpacked
            </button>
          )}
          {actions}
        </div>
      </header>
      {error && <ErrorMessage error={error} />}
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a long body must scroll by keyboard too. */}
      <pre class={`body ${view.toLowerCase()}`} tabIndex={0}>
        {size === 0 ? <span class="muted">The body is empty.</span> : content}
      </pre>
    </>
  );
}

function download(bytes: Bytes): void {
  const text = textOf(bytes.subarray(0, MAX_SHOWN_BYTES));
  const extension = packingOf(bytes, undefined) ? 'gz' : text === undefined ? 'bin' : isJson(text) ? 'json' : 'txt';
  saveFile(`message.${extension}`, [bytes]);
}

/** Returns the most readable view first. */
function viewsOf(bytes: Uint8Array): [View, ...View[]] {
  const text = textOf(bytes);
  if (text === undefined) return ['Hex', 'Text'];
  return isJson(text) ? ['JSON', 'Text', 'Hex'] : ['Text', 'Hex'];
}

function render(bytes: Uint8Array, view: View): ComponentChildren {
  if (view === 'Hex') return hexDump(bytes);
  const text = new TextDecoder().decode(bytes);
  if (view === 'Text') return text;
  const tokens = indentedJson(text);
  if (text.length > MAX_COLOURED_CHARS) return tokens.map((token) => token.text).join('');
  return tokens.map((token, position) => (
    <span key={position} class={token.kind}>
      {token.text}
    </span>
  ));
}
