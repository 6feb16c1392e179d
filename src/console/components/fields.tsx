import type { ComponentChildren } from 'preact';
import { useContext, useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { path } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { Kind, Paged } from '../api/types.ts';
import { useScope } from '../app/scope.ts';
import { FormContext } from './form.tsx';
import { nameText } from './format.ts';
import { useSettled } from './use-settled.ts';

export interface FieldProps {
  label: string;
  name: string;
  hint?: string;
  /** Read once, so that a poll never replaces what has been typed. */
  initial?: string | undefined;
  /** For a field whose value is in the URL, which Back and Forward change. It needs no draft. */
  followsInitial?: boolean;
  /** With `followsInitial`, for a field whose value reaches the URL only when its form is submitted. */
  keepsDraft?: boolean;
  placeholder?: string;
  required?: boolean;
  /** Also called when the field starts with a draft's value. */
  onInput?(value: string): void;
}

/** A field's value, which starts as its form's draft has it. */
export function useFieldValue(
  { name, initial = '', followsInitial, keepsDraft, onInput }: Omit<FieldProps, 'label'>,
  isSecret = false,
): [value: string, setValue: (value: string) => void] {
  const { draft, noteInput } = useContext(FormContext);
  const [value, setValue] = useState(draft?.get(name) ?? initial);
  useLayoutEffect(() => {
    if (value !== initial) onInput?.(value);
  }, []);
  useLayoutEffect(() => {
    if (followsInitial) setValue(draft?.get(name) ?? initial);
  }, [initial]);
  useLayoutEffect(() => noteInput(name, undefined), [value]);
  const enter = (entered: string): void => {
    setValue(entered);
    if (!isSecret && (!followsInitial || keepsDraft)) noteInput(name, entered);
    onInput?.(entered);
  };
  return [value, enter];
}

/** Returns a control's attributes, and a wrapper that labels it. */
function useControl(field: FieldProps, isSecret = false) {
  const { label, hint, name, initial, placeholder, required } = field;
  const id = useId();
  const [value, setValue] = useFieldValue(field, isSecret);
  const attributes = {
    id,
    name,
    value,
    placeholder,
    required,
    // An input drops line breaks from its value, which would turn a name into a different one.
    'data-exact': value === initial && /[\r\n]/.test(value) ? value : undefined,
    spellcheck: false,
    'aria-describedby': hint && `${id}-hint`,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => setValue(currentTarget.value),
  };
  const labelled = (control: ComponentChildren) => (
    <div class="field">
      <label for={id}>{label}</label>
      {control}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
  return { attributes, labelled };
}

/** A phone's keyboard must not change names. */
export const AS_TYPED = { autocapitalize: 'off', autocomplete: 'off', spellcheck: false } as const;

interface TextFieldProps extends FieldProps {
  isSecret?: boolean;
  autocomplete?: string;
  autofocus?: boolean;
}

export function TextField({ isSecret, autocomplete = 'off', autofocus, ...field }: TextFieldProps) {
  const { attributes, labelled } = useControl(field, isSecret);
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (autofocus) input.current?.focus();
  }, []);
  const common = { ...AS_TYPED, ...attributes, ref: input, autocomplete };
  return labelled(isSecret ? <input {...common} type="password" /> : <input {...common} />);
}

/** A date and a time of day, to the second, in the browser's zone. */
export function TimeField(field: FieldProps) {
  const { attributes, labelled } = useControl(field);
  return labelled(<input {...attributes} type="datetime-local" step={1} />);
}

/** The value of a `TimeField`, in seconds since 1970. */
export const secondsOf = (time: string): number => Math.max(0, Math.floor(Date.parse(time) / 1000));

/** Offers the names of queues or exchanges that contain what has been typed. */
export function NameField({ kind, ...field }: FieldProps & { kind: Kind }) {
  const { vhost } = useScope();
  const { attributes, labelled } = useControl(field);
  const target = path`${kind}s/${vhost}?page=1&page_size=20&columns=name&name=${attributes.value}`;
  const { data } = useApi<Paged<{ name: string }>>(useSettled(target, target).value);
  return labelled(
    <>
      <input {...AS_TYPED} {...attributes} list={`${attributes.id}-names`} />
      <datalist id={`${attributes.id}-names`}>
        {data?.items.map(({ name }) => (
          <option key={name} value={name} label={nameText(name)} />
        ))}
      </datalist>
    </>,
  );
}

export function AreaField({ rows, ...field }: FieldProps & { rows: number }) {
  const { attributes, labelled } = useControl(field);
  return labelled(<textarea {...AS_TYPED} {...attributes} rows={rows} />);
}

interface ChoiceFieldProps extends FieldProps {
  choices: string[];
  titleOf?(choice: string): string;
}

export function ChoiceField({ choices, titleOf = nameText, ...field }: ChoiceFieldProps) {
  const [first] = useState(choices[0]);
  const { attributes, labelled } = useControl({ ...field, initial: field.initial ?? first });
  const { placeholder, spellcheck, ...others } = attributes;
  const { value } = attributes;
  return labelled(
    <select {...others}>
      {choices.map((choice) => (
        <option key={choice} value={choice}>
          {titleOf(choice)}
        </option>
      ))}
      {/* Without its option, the form would submit another value than the one that the user chose. */}
      {value !== '' && !choices.includes(value) && <option value={value}>{titleOf(value)} (not available)</option>}
    </select>,
  );
}

/** Starts at the vhost that the console is in. */
export function VhostField() {
  const { vhost, vhosts } = useScope();
  return (
    <ChoiceField label="Vhost" name="vhost" choices={vhosts} initial={vhosts.includes(vhost) ? vhost : undefined} />
  );
}

interface FileFieldProps {
  accept?: string;
  onChoose(file: File): void;
  /** What stands beside the button. */
  children: ComponentChildren;
}

export function FileField({ accept, onChoose, children }: FileFieldProps) {
  const id = useId();
  const choose = (input: HTMLInputElement): void => {
    const [file] = input.files ?? [];
    if (file) onChoose(file);
    // The same file, once corrected, must be read again when it is chosen again.
    input.value = '';
  };
  return (
    <div class="file-choice">
      <input id={id} type="file" accept={accept} onChange={({ currentTarget }) => choose(currentTarget)} />
      <label for={id} class="button">
        Choose a file
      </label>
      {children}
    </div>
  );
}

interface CheckFieldProps {
  label: string;
  name: string;
  initial?: boolean;
  onInput?(isChecked: boolean): void;
}

export function CheckField({ label, name, initial, onInput }: CheckFieldProps) {
  const [value, setValue] = useFieldValue({
    name,
    initial: initial ? 'on' : '',
    onInput: (to) => onInput?.(to !== ''),
  });
  return (
    <label class="check">
      <input
        type="checkbox"
        name={name}
        checked={value !== ''}
        onInput={({ currentTarget }) => setValue(currentTarget.checked ? 'on' : '')}
      />
      {label}
    </label>
  );
}
