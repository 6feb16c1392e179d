// The jobs that change queues: how far each is, and what it has left.
import { change, path } from '../api/http.ts';
import { type Polled, useApi } from '../api/polling.ts';
import { hrefTo } from '../app/route.ts';
import { useScope } from '../app/scope.ts';
import { formatCount, formatTime, nameText } from '../components/format.ts';
import { InstantButton } from '../components/instant-button.tsx';
import { LinkTo } from '../components/links.tsx';
import { Badge, Card, Heading, type Tone } from '../components/page.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { jsonOfText, textOfJson } from '../components/values.ts';
import { doneText, type Job, stayedTexts, VERBS } from './job.ts';

const TONES: Record<Job['state'], Tone> = { running: 'busy', done: 'good', stopped: 'bad', cancelled: 'plain' };

/** The latest comes first. */
function useJobs(): Polled<Job[]> {
  const polled = useApi<Job[]>(path`jobs/${useScope().vhost}`);
  return { ...polled, data: polled.data?.filter((job) => job.action !== 'count' && !job.dry_run) };
}

export function JobsPage() {
  const polled = useJobs();
  return (
    <>
      <Heading
        title="Jobs"
        about="Moves, copies, deletes and replays. They run in the broker, whether or not this page is open."
      />
      <Card title="Running and recent">
        <Loaded polled={polled}>
          {(jobs) =>
            jobs.length > 0 ? (
              <JobList jobs={jobs} />
            ) : (
              <Empty title="No jobs">
                Start one from a queue’s messages. A restart of the broker ends all jobs, and forgets them.
              </Empty>
            )
          }
        </Loaded>
      </Card>
    </>
  );
}

/** Shows a queue's running jobs, and its latest. */
export function QueueJobs({ queue }: { queue: string }) {
  const polled = useJobs();
  const jobs = polled.data
    ?.filter((job) => job.queue === jsonOfText(queue))
    .filter((job, index) => index === 0 || job.state === 'running');
  if (!jobs?.length) return null;
  return (
    <Card title="Jobs" actions={<a href={hrefTo('jobs')}>All jobs</a>}>
      <Loaded polled={polled}>{() => <JobList jobs={jobs} />}</Loaded>
    </Card>
  );
}

function JobList({ jobs }: { jobs: Job[] }) {
  return (
    <ul class="entries-list">
      {jobs.map((job) => (
        <JobEntry key={job.id} job={job} />
      ))}
    </ul>
  );
}

function JobEntry({ job }: { job: Job }) {
  const { action, queue, where, ids, limit, rate, state, reason, waiting_for: waitingFor } = job;
  const terms = [
    ids !== null && `${formatCount(ids)} selected`,
    ...where,
    limit && `at most ${formatCount(limit)}`,
    rate && `${rate} a second`,
  ];
  const total = ids ?? job.total;
  const share = Math.max(total ? job.examined / total : 0, limit ? job.done / limit : 0);
  return (
    <li>
      <div class="actions">
        <Badge tone={TONES[state]}>{state}</Badge>
        <span>
          {VERBS[action][0]} from <LinkTo kind="queue" name={textOfJson(queue ?? '')} />
        </span>
        {terms.filter(Boolean).map((term) => (
          <Badge key={term}>{term}</Badge>
        ))}
        <small class="muted last">
          {nameText(job.user)}, {formatTime(job.started_at)}
        </small>
        {state === 'running' && <CancelButton id={job.id} />}
      </div>
      {state === 'running' && <progress aria-label="Progress" value={Math.min(share, 1)} />}
      <p>
        {[doneText(job), ...stayedTexts(job)].join(' ')}
        {state === 'running' && <span class="muted"> {formatCount(job.examined)} examined so far.</span>}
      </p>
      {waitingFor && <p class="banner warn">It waits for {waitingFor}. It goes on by itself afterwards.</p>}
      {reason && (
        <p class="banner bad">
          It stopped: {reason}. Its work so far is not undone. Remove the cause, and start another job for the rest.
        </p>
      )}
    </li>
  );
}

function CancelButton({ id }: { id: string }) {
  const target = path`jobs/${useScope().vhost}/${id}`;
  return <InstantButton label="Cancel job" run={() => change('DELETE', target)} />;
}
