import { useState } from 'preact/hooks';
import type { ImportConsequences } from '../../core/consequences/answers.ts';
import { exactJsonOf } from '../../message/exact-json.ts';
import { change, errorOf, path, request } from '../api/http.ts';
import { type Draft, drafts } from '../app/drafts.ts';
import { useScope } from '../app/scope.ts';
import { ChoiceField, FileField } from '../components/fields.tsx';
import { Form, type FormValues, useFormValues } from '../components/form.tsx';
import { formatBytes, nameText } from '../components/format.ts';
import { notify, notifyOfFailure } from '../components/notices.tsx';
import { Card, Heading } from '../components/page.tsx';
import { saveFile } from '../components/save-file.ts';
import { ImportReport } from '../consequences/import.tsx';
import { Preview } from '../consequences/preview.tsx';

const DRAFT_KEY = 'import';

/** A draft holds only text, so its file is kept beside it, and forgotten with it. */
const files = new WeakMap<Draft, File>();

export function DefinitionsPage() {
  return (
    <>
      <Heading
        title="Definitions"
        about="Users, vhosts, policies, exchanges, queues and bindings, in RabbitMQ’s JSON format. Messages are not included."
      />
      <div class="columns uneven">
        <Card title="Import">
          <Import />
        </Card>
        <Card title="Export">
          <Form action="Download" onSubmit={download}>
            <VhostChoice label="Export from" />
            <p class="muted">
              The file has the links’ passwords, and the whole broker’s has the users’ password hashes. Keep it as you
              would a secret.
            </p>
          </Form>
        </Card>
      </div>
    </>
  );
}

function VhostChoice({ label }: { label: string }) {
  return (
    <ChoiceField
      label={label}
      name="vhost"
      choices={['', ...useScope().vhosts]}
      titleOf={(vhost) => (vhost === '' ? 'The whole broker' : `Only the vhost ${nameText(vhost)}`)}
    />
  );
}

function pathIn(formValues: FormValues): string {
  const vhost = formValues.text('vhost');
  return vhost === '' ? 'definitions' : path`definitions/${vhost}`;
}

const importPathIn = (formValues: FormValues): string => `${pathIn(formValues)}?keep-administrator=true`;

async function download(formValues: FormValues): Promise<void> {
  const json = exactJsonOf(await request('GET', pathIn(formValues)));
  const name = ['definitions', formValues.text('vhost').replace(/[^\w.-]/g, '_')].filter(Boolean).join('-');
  saveFile(`${name}.json`, [json]);
}

function Import() {
  const [{ file, choices }, setChoice] = useState({ file: files.get(drafts.get(DRAFT_KEY) ?? new Map()), choices: 0 });
  const keep = (chosen: File | undefined): void => {
    const draft = drafts.get(DRAFT_KEY) ?? new Map();
    drafts.set(DRAFT_KEY, draft);
    if (chosen) files.set(draft, chosen);
    else files.delete(draft);
    setChoice((before) => ({ file: chosen, choices: before.choices + 1 }));
  };
  // The file is copied, so that what is imported is what was previewed, even if it changes on disk.
  const choose = (chosen: File) =>
    chosen.arrayBuffer().then(
      (bytes) => keep(new File([bytes], chosen.name)),
      (error) => notifyOfFailure('Reading the file', errorOf(error)),
    );
  const submit = async (formValues: FormValues): Promise<void> => {
    if (!file) throw new Error('Choose a file first.');
    await change('POST', importPathIn(formValues), file);
    notify(`Imported ${file.name}.`);
    keep(undefined);
  };
  return (
    <Form action="Import" draftKey={DRAFT_KEY} onSubmit={submit}>
      <FileField accept=".json,application/json" onChoose={choose}>
        <span class={file ? 'exact' : 'muted'}>
          {file ? `${file.name}, ${formatBytes(file.size)}` : 'You see what it would do before it is imported.'}
        </span>
      </FileField>
      <VhostChoice label="Import into" />
      {file && <ImportPreview key={choices} file={file} />}
    </Form>
  );
}

function ImportPreview({ file }: { file: File }) {
  return (
    <Preview<ImportConsequences> verb="POST" target={importPathIn(useFormValues())} body={file}>
      {(answer) => <ImportReport answer={answer} />}
    </Preview>
  );
}
