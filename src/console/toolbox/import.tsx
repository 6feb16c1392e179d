// Imports a file of messages into a queue. The broker checks every line before it is given any.
import { useRef, useState } from 'preact/hooks';
import { ApiError, errorOf, UnknownOutcome } from '../api/errors.ts';
import { change, path, request } from '../api/http.ts';
import { useTask } from '../api/task.ts';
import { useScope } from '../app/scope.ts';
import { Dialog } from '../components/dialog.tsx';
import { FileField } from '../components/fields.tsx';
import { Form, useHold } from '../components/form.tsx';
import { counted, formatBytes, formatCount, nameText } from '../components/format.ts';
import { notify } from '../components/notices.tsx';
import { ErrorMessage } from '../components/states.tsx';
import { jsonOfText } from '../components/values.ts';
import { Frame, Line } from '../consequences/preview.tsx';
import { type Batch, batchesOf, linesOf, MAX_FILE_BYTES } from './message-file.ts';

interface Imported {
  readonly imported: number;
  readonly stopped?: { readonly line: number; readonly reason: string };
}

export function ImportButton({ queue }: { queue: string }) {
  const [isOpen, setOpen] = useState(false);
  const [isBusy, setBusy] = useState(false);
  const close = () => setOpen(false);
  return (
    <>
      <button type="button" onClick={() => setOpen(true)}>
        Import
      </button>
      {isOpen && (
        <Dialog title={`Import messages into ${nameText(queue)}`} isLocked={isBusy} onClose={close}>
          <Import queue={queue} onBusy={setBusy} onClose={close} />
        </Dialog>
      )}
    </>
  );
}

function Import({ queue, onBusy, onClose }: { queue: string; onBusy(isBusy: boolean): void; onClose(): void }) {
  const { vhost } = useScope();
  const targetOf = ({ firstLine }: Batch): string =>
    path`import/${vhost}?queue=${jsonOfText(queue)}&first_line=${firstLine}`;
  const [choice, setChoice] = useState<{ file: File; turn: number }>();
  // Another try goes on from here, so that no line that is known to be imported is imported twice.
  const done = useRef({ nextLine: 1, messages: 0 });
  const [shownDone, showDone] = useState(0);

  const checked = useTask<{ lines: string[]; messages: number }>(
    choice && String(choice.turn),
    async (signal, report) => {
      const lines = choice ? await linesOf(choice.file) : [];
      let messages = 0;
      for (const batch of batchesOf(lines, 1)) {
        signal.throwIfAborted();
        messages += (await request<Imported>('POST', `${targetOf(batch)}&dry_run=true`, batch.body)).imported;
        report({ lines, messages });
      }
      return { lines, messages };
    },
  );
  const choose = (file: File): void => {
    setChoice({ file, turn: (choice?.turn ?? 0) + 1 });
    done.current = { nextLine: 1, messages: 0 };
    showDone(0);
  };
  const submit = async (): Promise<void> => {
    const progress = done.current;
    for (const batch of batchesOf(checked.data?.lines ?? [], progress.nextLine)) {
      const { imported, stopped } = await change<Imported>('POST', targetOf(batch), batch.body).catch((error) => {
        throw failureAt(batch, errorOf(error));
      });
      progress.nextLine = stopped?.line ?? batch.lastLine + 1;
      progress.messages += imported;
      showDone(progress.messages);
      if (stopped)
        throw new Error(
          `It stopped before line ${stopped.line}: ${stopped.reason}. Make room, and choose “Import” to go on from there.`,
        );
    }
    notify(`Imported ${counted(progress.messages, 'message')}.`);
    onClose();
  };
  const messages = checked.data?.messages ?? 0;
  return (
    <Form action="Import" onSubmit={submit} onCancel={onClose} onBusy={onBusy}>
      <Hold when={!checked.isDone || !checked.data} />
      <FileField onChoose={choose}>
        <span class="muted">
          {choice
            ? `${choice.file.name}, ${formatBytes(choice.file.size)}`
            : `An export, of up to ${formatBytes(MAX_FILE_BYTES)}.`}
        </span>
      </FileField>
      {checked.error && <ErrorMessage error={checked.error} />}
      {choice && !checked.error && (
        <Frame isBusy={!checked.isDone}>
          <Line>
            {checked.isDone
              ? `Every line is valid. It would add ${counted(messages, 'message')} to this queue, whichever queue they came from.`
              : `Checking… ${formatCount(messages)} so far`}
          </Line>
          {shownDone > 0 && <Line tone="good">Imported so far: {formatCount(shownDone)}.</Line>}
        </Frame>
      )}
    </Form>
  );
}

function Hold({ when }: { when: boolean }) {
  useHold(when);
  return null;
}

function failureAt({ firstLine, lastLine }: Batch, error: Error): Error {
  if (error instanceof UnknownOutcome)
    return new UnknownOutcome(`Lines ${firstLine} to ${lastLine} may have been imported.`);
  if (!(error instanceof ApiError)) return error;
  return new ApiError(
    error.status,
    error.kind,
    error.message,
    `${error.advice} “Import” goes on from line ${firstLine}.`,
  );
}
