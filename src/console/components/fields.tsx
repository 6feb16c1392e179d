import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { path } from '../api/http.ts';
import { useApi } from '../api/polling.ts';
import type { Kind, Paged } from '../api/types.ts';
import { useScope } from '../app/scope.ts';

interface FieldProps {
  label: string;
  name: string;
  hint?: string;
  initial?: string | undefined;
  placeholder?: string;
  required?: boolean;
  onInput?(value: string): void;
}

/** Returns a control's attributes, and a wrapper that labels it. */
function useControl({ label, hint, initial, onInput, name, placeholder, required }: FieldProps) {
  const id = useId();
  // This also runs after mounting, because Back and Forward change what a field should hold.
  useLayoutEffect(() => {
    const control = document.getElementById(id);
    if (control instanceof HTMLInputElement || control instanceof HTMLTextAreaElement) control.value = initial ?? '';
  }, [initial]);
  const attributes = {
    id,
    name,
    placeholder,
    required,
    spellcheck: false,
    'aria-describedby': hint && `${id}-hint`,
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => onInput?.(currentTarget.value),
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

interface TextFieldProps extends FieldProps {
  isSecret?: boolean;
  autocomplete?: string;
  autofocus?: boolean;
}

export function TextField({ isSecret, autocomplete = 'off', autofocus, ...field }: TextFieldProps) {
  const { attributes, labelled } = useControl(field);
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (autofocus) input.current?.focus();
  }, []);
  const common = { ...attributes, ref: input, autocomplete };
  return labelled(isSecret ? <input {...common} type="password" /> : <input {...common} />);
}

/** A date and a time of day, to the second, in the browser's zone. */
export function TimeField(field: FieldProps) {
  const { attributes, labelled } = useControl(field);
  return labelled(<input {...attributes} type="datetime-local" step={1} />);
}

/** Offers the names of queues or exchanges that contain what has been typed. */
export function NameField({ kind, onInput, ...field }: FieldProps & { kind: Kind }) {
  const { vhost } = useScope();
  const [typed, setTyped] = useState(field.initial ?? '');
  const { data } = useApi<Paged<{ name: string }>>(
    path`${kind}s/${vhost}?page=1&page_size=20&columns=name&name=${typed}`,
  );
  const { attributes, labelled } = useControl({
    ...field,
    onInput: (value) => {
      setTyped(value);
      onInput?.(value);
    },
  });
  return labelled(
    <>
      <input {...attributes} list={`${attributes.id}-names`} autocomplete="off" />
      <datalist id={`${attributes.id}-names`}>
        {data?.items.map(({ name }) => (
          <option key={name} value={name} />
        ))}
      </datalist>
    </>,
  );
}

export function AreaField({ rows, ...field }: FieldProps & { rows: number }) {
  const { attributes, labelled } = useControl(field);
  return labelled(<textarea {...attributes} rows={rows} />);
}

/** A field for arguments or headers. Each suggestion is a button that starts a line. */
export function PairsField({ suggestions = [], ...field }: FieldProps & { suggestions?: string[] }) {
  const { attributes, labelled } = useControl({ placeholder: 'name = value, one to a line', ...field });
  const area = useRef<HTMLTextAreaElement>(null);
  const startLine = (name: string): void => {
    if (!area.current) return;
    area.current.value = `${area.current.value.trim()}\n${name} = `.trimStart();
    area.current.focus();
  };
  return labelled(
    <>
      <textarea {...attributes} ref={area} rows={3} />
      <div class="suggestions">
        {suggestions.map((name) => (
          <button key={name} type="button" onClick={() => startLine(name)}>
            {name}
          </button>
        ))}
      </div>
    </>,
  );
}

export function ChoiceField({ choices, ...field }: FieldProps & { choices: string[] }) {
  const { attributes, labelled } = useControl(field);
  const { id, name, onInput } = attributes;
  const [chosen, setChosen] = useState(field.initial ?? choices[0]);
  return labelled(
    <select
      id={id}
      name={name}
      value={chosen}
      onInput={(event) => {
        setChosen(event.currentTarget.value);
        onInput(event);
      }}
    >
      {choices.map((choice) => (
        <option key={choice} value={choice}>
          {choice}
        </option>
      ))}
    </select>,
  );
}

export function CheckField({ label, name, initial }: { label: string; name: string; initial?: boolean }) {
  return (
    <label class="check">
      <input type="checkbox" name={name} defaultChecked={initial} />
      {label}
    </label>
  );
}
