import { nameText } from './format.ts';

/** A name of up to this length is never wrapped. */
const SHORT_CHARS = 20;

/** Shows a name whole, and unlike any other. A long one wraps at its separators. */
export function Name({ of }: { of: string }) {
  return <Wrapped text={nameText(of)} />;
}

export function Wrapped({ text }: { text: string }) {
  const parts = text.length > SHORT_CHARS ? text.split(/(?<=[._/:])(?=[a-z])/i) : [text];
  return (
    <bdi class={text.length > SHORT_CHARS ? 'exact long' : 'exact'}>
      {parts.flatMap((part, index) => (index > 0 ? [<wbr key={index} />, part] : [part]))}
    </bdi>
  );
}
