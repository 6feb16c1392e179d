import assert from 'node:assert/strict';
import { Access } from '../../../src/auth/access.ts';
import { NO_PASSWORD } from '../../../src/auth/passwords.ts';
import { FULL_RIGHTS, type User } from '../../../src/auth/user.ts';
import { importLines } from '../../../src/core/toolbox/import.ts';
import type { Job } from '../../../src/core/toolbox/job.ts';
import { lineOf } from '../../../src/core/toolbox/line-format.ts';
import type { Action } from '../../../src/core/toolbox/report.ts';
import { prepareJob, type Reading, selectionOf } from '../../../src/core/toolbox/request.ts';
import { searchPage } from '../../../src/core/toolbox/search.ts';
import { type Cursor, type Found, placeOf, queueSource } from '../../../src/core/toolbox/source.ts';
import type { Transfer } from '../../../src/core/toolbox/transfer.ts';
import type { World } from '../scenario.ts';
import { type Copy, newCopy } from './model.ts';
import { COPIED, identify, MOVED_TO } from './topology.ts';
import type { Context } from './worker.ts';

export const JOB_USER = 'tools';

const ACTIONS = ['count', 'copy', 'move', 'move', 'delete', 'replay', 'export'] as const;
const COUNTED_AS = { copy: 'copied', move: 'moved', delete: 'deleted', replay: 'replayed' } as const;
/** The bodies repeat their message's number. A true pattern would load a library, in a time that no seed fixes. */
const FILTERS = [[], [], [], ['body~2;'], ['size>100'], ['priority=3'], ['delivery_count>0']];
/** The queue is deleted, the permission is taken away, the target is full, the disk is short, or the broker stops. */
const EXPECTED_ERRORS = /NOT_FOUND|cursor is not for|ACCESS_REFUSED|length limit|CONNECTION_FORCED/;

/** Runs the toolbox's jobs while clients work, and tells the model of each step. */
export class Jobs {
  private readonly counts;
  private readonly running = new Set<Job>();

  constructor(
    private readonly context: Context,
    { counts }: World,
  ) {
    const { users } = context.run.broker;
    users.put({ name: JOB_USER, password: NO_PASSWORD, tags: [], limits: {} });
    users.permit({ user: JOB_USER, vhost: '/', ...FULL_RIGHTS });
    this.counts = counts.declare(
      ...Object.values(COUNTED_AS),
      ...(['counted', 'exported', 'imported', 'dryRuns', 'jobsCancelled', 'jobsRefused'] as const),
    );
  }

  step(): void {
    const { run, random } = this.context;
    if (this.running.size > 0 && random.oneIn(4)) {
      random.pick([...this.running]).cancel();
      this.counts.jobsCancelled++;
      return;
    }
    const action = random.pick(ACTIONS);
    const from = action === 'replay' ? 'dead' : random.pick(Object.keys(MOVED_TO));
    const work = action === 'export' ? this.exportAndImport(from) : this.runJob(action, from);
    run.inBackground(work.catch((error) => this.checkError(error)));
  }

  private get access(): Access {
    return new Access(this.context.run.broker.users.find(JOB_USER) as User, '/');
  }

  private readingOf(queue: string): Reading {
    const vhost = this.context.run.broker.vhost('/');
    return { vhost, source: queueSource(vhost, vhost.anyQueue(queue)), authorize: () => this.access };
  }

  private async runJob(action: Action, from: string): Promise<void> {
    const { run, model, random } = this.context;
    const request = {
      ...{ action, to: { move: MOVED_TO[from], copy: COPIED }[action], where: random.pick(FILTERS), all: true },
      ...{ rate: random.pick([undefined, undefined, 5]), limit: random.pick([undefined, undefined, 3]) },
      isDryRun: action !== 'count' && random.oneIn(6),
    };
    const before = model.keptIn(from);
    const job = (await prepareJob(run.broker, this.readingOf(from), request))();
    const { transfer } = job.plan;
    const onStored: (() => void)[] = [];
    if (request.isDryRun) this.counts.dryRuns++;
    else if (transfer) this.follow(transfer, from, onStored);
    this.running.add(job);
    await job.ended;
    this.running.delete(job);
    if (!run.isAlive) return;
    if (job.error) throw job.error;
    for (const note of onStored) note();
    if (action !== 'count' || job.report.state !== 'done' || request.limit || request.where.length > 0) return;
    assert(job.report.done >= this.stillIn(from, before).length, `a count has missed messages in ${from}`);
    this.counts.counted++;
  }

  /** Adds to `onStored` what the model may expect once the job has ended. */
  private follow(transfer: Transfer, from: string, onStored: (() => void)[]): void {
    const { run, model, losses } = this.context;
    const { action } = transfer.plan;
    const apply = transfer.apply.bind(transfer);
    transfer.apply = (subject, access) => {
      if (!run.isAlive) return 'taken';
      const copy = this.copyOf(subject.found, from);
      // A consumer may get the copy at once, so the model hears of it first.
      const [made] = action === 'copy' ? this.expectCopies([copy]) : [];
      const reason = action === 'copy' && !made ? 'taken' : apply(subject, access);
      if (reason) return reason;
      assert(this.access.user.mayEnter('/'), 'a job went on without its permission');
      this.counts[COUNTED_AS[action]]++;
      if (action === 'copy') onStored.push(() => Object.assign(made, { confirmed: true }));
      if (action === 'move') {
        copy.move = 'made';
        onStored.push(() => Object.assign(copy, { move: 'synced' }));
      }
      if (action === 'delete') {
        model.remove(copy);
        losses.add(from, 'deleted');
        onStored.push(() => Object.assign(copy, { fate: 'gone' }));
      }
      return undefined;
    };
  }

  private async exportAndImport(from: string): Promise<void> {
    const { run, model } = this.context;
    const before = model.keptIn(from);
    const lines = await this.export(from);
    if (!run.isAlive) return;
    for (const copy of this.stillIn(from, before)) assert(lines.has(copy), `an export has missed ${copy.name}`);
    this.counts.exported += lines.size;

    const originals = [...lines.keys()].filter((copy) => this.mayBeCopied(copy));
    const made = this.expectCopies(originals);
    const request = { lines: originals.map((copy) => lines.get(copy)), firstLine: 1, queue: COPIED, isDryRun: false };
    const { imported } = await importLines(run.broker, run.broker.vhost('/'), request, () => this.access);
    this.counts.imported += imported;
    run.whenSynced(() => {
      for (const copy of made) copy.confirmed = true;
    });
  }

  /** In short pages, between which the queue changes. */
  private async export(from: string): Promise<Map<Copy, string>> {
    const reading = this.readingOf(from);
    const lines = new Map<Copy, string>();
    let cursor: Cursor | undefined;
    do {
      const page = await searchPage(await selectionOf(reading, { cursor }), 5, (found) => [found, 0]);
      if (!this.context.run.isAlive) break;
      for (const found of page.items) {
        const copy = this.copyOf(found, from);
        assert(!lines.has(copy), `${copy.name} was exported twice`);
        lines.set(copy, lineOf(found.message, placeOf(reading.vhost, reading.source, found)));
      }
      cursor = page.next;
    } while (cursor);
    return lines;
  }

  private copyOf({ message }: Found, from: string): Copy {
    const { name } = identify(message, from);
    const copy = this.context.model.copies.get(name);
    assert(copy, `${name}, which a job found, was invented`);
    return copy;
  }

  /** The model could not tell two copies of a message in one queue apart. */
  private mayBeCopied({ id }: Copy): boolean {
    return !this.context.model.copies.has(`${id}@${COPIED}`);
  }

  /** They must arrive all together or not at all. */
  private expectCopies(originals: Copy[]): Copy[] {
    const published = originals.filter((copy) => this.mayBeCopied(copy)).map((copy) => newCopy(copy, COPIED));
    this.context.model.commit({ published, acked: [] });
    return published;
  }

  /** A pass over a queue must find all that is there from its start to its end. */
  private stillIn(queue: string, before: Copy[]): Copy[] {
    const now = new Set(this.context.model.keptIn(queue));
    return before.filter((copy) => now.has(copy));
  }

  private checkError(error: Error): void {
    if (error instanceof assert.AssertionError || !EXPECTED_ERRORS.test(error.message)) throw error;
    if (error.message.includes('ACCESS_REFUSED')) this.counts.jobsRefused++;
  }
}
