import { useLayoutEffect, useRef } from 'preact/hooks';
import { AS_TYPED, type FieldProps, useFieldValue } from './fields.tsx';
import { type Pair, pairsIn, textOfPairs, usualTypeOf } from './pairs.ts';
import { VALUE_TYPES, type ValueType } from './values.ts';

const PLACEHOLDERS: Partial<Record<ValueType, string>> = {
  bytes: '00 ff 41',
  timestamp: 'seconds since 1970',
  JSON: '["a", 2]',
};

interface PairsFieldProps extends FieldProps {
  suggestions?: string[];
  /** For values whose types are not the user's to choose. */
  isAllText?: boolean;
  /** Only a message's headers can be sent with this type. */
  offersTimestamp?: boolean;
}

/** Edits arguments or headers, each with a name, a type and a value. Each suggestion is a button that adds one. */
export function PairsField({ suggestions = [], isAllText, offersTimestamp, ...field }: PairsFieldProps) {
  const [value, setValue] = useFieldValue(field);
  const pairs = pairsIn(value);
  const group = useRef<HTMLFieldSetElement>(null);
  const toFocus = useRef<string | undefined>(undefined);
  useLayoutEffect(() => {
    if (toFocus.current) [...(group.current?.querySelectorAll<HTMLElement>(toFocus.current) ?? [])].at(-1)?.focus();
    toFocus.current = undefined;
  }, [value]);

  const update = (changed: Pair[], focus?: string): void => {
    toFocus.current = focus;
    setValue(textOfPairs(changed));
  };
  const add = (name: string) =>
    update([...pairs, typedAs([name, 'text', ''], usualTypeOf(name))], name ? '.text' : '.name');
  return (
    <fieldset ref={group} class="field pairs">
      <legend>{field.label}</legend>
      <input type="hidden" name={field.name} value={value} />
      {pairs.map((pair, index) => (
        <PairRow
          key={index}
          pair={pair}
          number={index + 1}
          isAllText={isAllText}
          offersTimestamp={offersTimestamp}
          onChange={(changed) => update(pairs.with(index, changed))}
          onRemove={() => update(pairs.toSpliced(index, 1), '.add')}
        />
      ))}
      <div class="suggestions">
        <button type="button" class="add" aria-label={`Add to ${field.label}`} onClick={() => add('')}>
          Add
        </button>
        {suggestions
          .filter((name) => !pairs.some(([given]) => given === name))
          .map((name) => (
            <button key={name} type="button" onClick={() => add(name)}>
              {name}
            </button>
          ))}
      </div>
      {field.hint && <small>{field.hint}</small>}
    </fieldset>
  );
}

const typedAs = ([name, , text]: Pair, type: ValueType): Pair => [
  name,
  type,
  type === 'boolean' && text !== 'false' ? 'true' : text,
];

interface PairRowProps {
  pair: Pair;
  number: number;
  isAllText: boolean | undefined;
  offersTimestamp: boolean | undefined;
  onChange(pair: Pair): void;
  onRemove(): void;
}

function PairRow({ pair, number, isAllText, offersTimestamp, onChange, onRemove }: PairRowProps) {
  const [name, type, text] = pair;
  // The name proposes a type only while there is no value, and the user has chosen no other type.
  const rename = (to: string) =>
    onChange(typedAs([to, type, text], text === '' && type === usualTypeOf(name) ? usualTypeOf(to) : type));
  const valueAttributes = {
    class: 'text',
    'aria-label': `Value ${number}`,
    value: text,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => onChange([name, type, currentTarget.value]),
  };
  return (
    <div class="pair">
      <input
        {...AS_TYPED}
        class="name"
        aria-label={`Name ${number}`}
        placeholder="name"
        value={name}
        onInput={({ currentTarget }) => rename(currentTarget.value)}
      />
      <select
        aria-label={`Type ${number}`}
        value={type}
        disabled={isAllText}
        onInput={({ currentTarget }) => onChange(typedAs(pair, currentTarget.value as ValueType))}
      >
        {VALUE_TYPES.filter((each) => each !== 'timestamp' || each === type || offersTimestamp).map((each) => (
          <option key={each}>{each}</option>
        ))}
      </select>
      {type === 'boolean' ? (
        <select {...valueAttributes}>
          <option>true</option>
          <option>false</option>
        </select>
      ) : (
        <textarea {...AS_TYPED} {...valueAttributes} rows={1} placeholder={PLACEHOLDERS[type] ?? 'value'} />
      )}
      <button type="button" class="quiet" aria-label={`Remove ${name || number}`} onClick={onRemove}>
        ✕
      </button>
    </div>
  );
}
