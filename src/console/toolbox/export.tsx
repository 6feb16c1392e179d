import { useState } from 'preact/hooks';
import { useTask } from '../api/task.ts';
import { useScope } from '../app/scope.ts';
import { Dialog } from '../components/dialog.tsx';
import { Form, useHold } from '../components/form.tsx';
import { counted, formatBytes, nameText } from '../components/format.ts';
import { notify } from '../components/notices.tsx';
import { saveFile } from '../components/save-file.ts';
import { ErrorMessage } from '../components/states.tsx';
import { pathOf, type Selecting, type Source } from '../messages/search.ts';
import { type Exported, exportMessages, MAX_FILE_BYTES } from './message-file.ts';
import { checkSelected, type MessageKey } from './selection.ts';

interface ExportProps {
  source: Source;
  selecting: Selecting;
  selected: MessageKey[];
}

export function ExportButton({ which, ...props }: ExportProps & { which: string }) {
  const [isOpen, setOpen] = useState(false);
  const close = () => setOpen(false);
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        Export {which}
      </button>
      {isOpen && (
        <Dialog title={`Export ${which} messages of ${nameText(props.source.name)}`} onClose={close}>
          <Export {...props} onClose={close} />
        </Dialog>
      )}
    </>
  );
}

/** It reads the messages at once, and stops if the dialog is closed. */
function Export({ source, selecting, selected, onClose }: ExportProps & { onClose(): void }) {
  const target = pathOf(useScope().vhost, source);
  const { data, error, isDone } = useTask<Exported>(target, async (signal, report) => {
    await checkSelected(target, selected, selecting.partition);
    return exportMessages(target, selecting, signal, report);
  });
  const save = (): void => {
    if (!data) return;
    saveFile(`${source.name.replace(/[^\w.-]/g, '_')}.jsonl`, data.parts);
    notify(`Exported ${counted(data.messages, 'message')}.`);
    onClose();
  };
  return (
    <Form action="Save file" onSubmit={save} onCancel={onClose}>
      <p>
        The file has a line of JSON for each message, with its exact body and properties. The messages stay where they
        are. A browser takes up to {formatBytes(MAX_FILE_BYTES)}, and <code>leveret messages export</code> has no limit.
      </p>
      {error && <ErrorMessage error={error} />}
      <Progress exported={data} isDone={isDone === true} />
    </Form>
  );
}

function Progress({ exported, isDone }: { exported: Exported | undefined; isDone: boolean }) {
  useHold(!isDone || !exported);
  return (
    <p aria-live="polite" aria-busy={!isDone}>
      {!isDone && 'Reading… '}
      {exported && (
        <strong>
          {counted(exported.messages, 'message')}, {formatBytes(exported.bytes)}.
        </strong>
      )}
      {exported &&
        exported.tooLarge > 0 &&
        ` It leaves out ${counted(exported.tooLarge, 'message')} too large for the filter.`}
    </p>
  );
}
