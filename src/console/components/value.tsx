import { nameText } from './format.ts';
import { literalOf, typedOf } from './values.ts';

/** Shows a header's or an argument's value with its type. Text of several lines keeps them. */
export function Value({ of }: { of: unknown }) {
  const { type, text } = typedOf(of);
  const oneLine = type === 'text' && !text.includes('\n');
  const structure = Array.isArray(of) ? 'list' : of === null ? 'void' : 'table';
  const shown = type === 'JSON' ? literalOf(of) : oneLine ? nameText(text) : text;
  return <TextWithType text={shown} type={type === 'JSON' ? structure : type} />;
}

export function TextWithType({ text, type }: { text: string; type: string }) {
  return (
    <span class="value">
      <code>{text}</code> <small>{type}</small>
    </span>
  );
}
