// Starts a move, a copy, a delete or a replay, after showing its dry run.
import type { Action } from '../../core/toolbox/report.ts';
import { errorOf, UnknownOutcome } from '../api/errors.ts';
import { change, path } from '../api/http.ts';
import { replaceQuery } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { ActionButton } from '../components/dialog.tsx';
import { NameField, TextField } from '../components/fields.tsx';
import { type FormValues, useFormValues, useHold } from '../components/form.tsx';
import { counted, formatCount, nameText } from '../components/format.ts';
import { useSettled } from '../components/use-settled.ts';
import { jsonOfText } from '../components/values.ts';
import { Failure, Frame, Line } from '../consequences/preview.tsx';
import { isNarrowed, type Selecting } from '../messages/search.ts';
import { doneText, type Job, stayedTexts, useReadOnlyJob, VERBS, WAIT_MS } from './job.ts';
import { checkSelected, type MessageKey } from './selection.ts';

export type Change = Exclude<Action, 'count'>;

const ABOUT: Record<Change, string> = {
  move: 'The messages leave this queue, and reach the other one unchanged.',
  copy: 'The messages stay here, and the other queue gets copies.',
  delete: 'The messages are deleted permanently, and are not dead-lettered.',
  replay: 'Each dead letter leaves for the queue where it died, with the exchange and key that it had there.',
};

interface JobButtonProps {
  action: Change;
  queue: string;
  selecting: Selecting;
  /** The messages that `selecting` names by their ids. */
  selected: MessageKey[];
  /** Completes the label, as in "Move selected". Without it, the button is for one message. */
  which?: string;
  onStarted?(): void;
}

export function JobButton(props: JobButtonProps) {
  const { action, queue, selecting, selected, which, onStarted } = props;
  const { vhost } = useScope();
  const [verb] = VERBS[action];
  const run = async (formValues: FormValues): Promise<string> => {
    const asked = { ...requestOf(props, formValues), rate: numberIn(formValues, 'rate'), wait: WAIT_MS };
    await checkSelected(path`queues/${vhost}/${queue}`, selected, selecting.partition);
    const job = await change<Job>('POST', path`jobs/${vhost}`, asked).catch((error) => {
      throw error instanceof UnknownOutcome
        ? new UnknownOutcome('The job may have started. If so, it is under Jobs.')
        : error;
    });
    onStarted?.();
    if (action !== 'copy') replaceQuery({ message: undefined });
    if (job.state === 'running') return 'The job has started. It goes on if you leave this page.';
    return [doneText(job), ...stayedTexts(job), ...(job.reason ? [`It stopped: ${job.reason}.`] : [])].join(' ');
  };
  return (
    <ActionButton
      label={which ? `${verb} ${which}` : verb}
      title={`${verb} ${which ? `${which} messages` : 'this message'} of ${nameText(queue)}?`}
      confirm={verb}
      variant={action === 'delete' ? 'danger' : which ? undefined : 'primary'}
      run={run}
    >
      <p>{ABOUT[action]}</p>
      {action !== 'delete' && (
        <NameField
          label="To queue"
          name="to"
          kind="queue"
          required={action !== 'replay'}
          placeholder={action === 'replay' ? 'Where it died' : undefined}
        />
      )}
      {which && (
        <div class="row">
          <TextField label="At most" name="limit" placeholder="No limit" />
          <TextField label="Messages a second" name="rate" placeholder="As fast as it can" />
        </div>
      )}
      <DryRun {...props} />
    </ActionButton>
  );
}

function requestOf({ action, queue, selecting }: JobButtonProps, formValues: FormValues): object {
  const all = action === 'delete' && !isNarrowed(selecting) ? true : undefined;
  return {
    action,
    queue: jsonOfText(queue),
    ...selecting,
    all,
    to: jsonOfText(formValues.text('to')) || undefined,
    limit: numberIn(formValues, 'limit'),
  };
}

function numberIn(formValues: FormValues, name: 'limit' | 'rate'): number | undefined {
  const text = formValues.text(name).trim();
  if (/^\d+(\.\d+)?$/.test(text)) return Number(text);
  if (text !== '') throw new Error(`“${text}” is not a number. Write the ${name} in digits, or leave it empty.`);
  return undefined;
}

function DryRun(props: JobButtonProps) {
  const formValues = useFormValues();
  const lacksTarget = (props.action === 'move' || props.action === 'copy') && formValues.text('to') === '';
  let [asked, fault]: [object?, Error?] = [];
  try {
    if (!lacksTarget) asked = { ...requestOf(props, formValues), dry_run: true };
  } catch (thrown) {
    fault = errorOf(thrown);
  }
  const key = JSON.stringify(asked ?? null);
  const settled = useSettled(key, asked);
  const { data: job, error, isDone } = useReadOnlyJob(settled.value);
  const isWaiting = asked !== undefined && (!isDone || key !== settled.key);
  useHold(isWaiting);

  const lines = () => {
    if (fault) return <Line tone="bad">{fault.message}</Line>;
    if (lacksTarget) return <Line>Name a queue to see a dry run.</Line>;
    if (isWaiting) return <Line>Dry run… {job && !isDone && `${formatCount(job.examined)} examined`}</Line>;
    return error ? <Failure error={error} /> : job && <DryRunReport job={job} />;
  };
  return <Frame isBusy={isWaiting}>{lines()}</Frame>;
}

function DryRunReport({ job }: { job: Job }) {
  return (
    <>
      <Line tone={job.action === 'delete' && job.done > 0 ? 'bad' : 'good'}>
        <strong>{doneText(job)}</strong>
      </Line>
      {stayedTexts(job).map((text) => (
        <Line key={text} tone="warn">
          {text}
        </Line>
      ))}
      {job.reason && <Line tone="warn">Then it would stop: {job.reason}.</Line>}
      {job.ids === null && (
        <Line>
          It examined {counted(job.examined, 'message')}
          {job.where.length > 0 && ` for ${job.where.join(' and ')}`}. Those that arrive before you confirm count too.
        </Line>
      )}
    </>
  );
}
