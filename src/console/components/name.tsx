import { nameText } from './format.ts';

/** Shows a name whole, and unlike any other. A long one wraps at its separators. */
export function Name({ of }: { of: string }) {
  return <Wrapped text={nameText(of)} />;
}

export function Wrapped({ text }: { text: string }) {
  const parts = text.split(/(?<=[._/:])(?=[a-z])/i);
  return <bdi class="exact">{parts.flatMap((part, index) => (index > 0 ? [<wbr key={index} />, part] : [part]))}</bdi>;
}
