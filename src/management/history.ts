/** A subject's figures at one moment. One that is missing is 0. */
export type Figures = readonly number[];

interface Frame {
  readonly atMs: number;
  /** By subject, its figures at this time. Only the subjects that changed before the next frame are here. */
  readonly figures: Map<number, Figures>;
}

const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;
/** Up to this age every sample is kept. */
export const FULL_DETAIL_MS = 10 * MINUTE_MS;
/** Each takes about 300 bytes. */
export const MAX_CHANGES = 50_000;

/** How far apart the frames of this age are kept. */
const spacingMsAt = (ageMs: number): number => (ageMs > HOUR_MS ? 10 * MINUTE_MS : MINUTE_MS);

/**
 * The earlier samples of many subjects. Only changes are kept, so an idle subject costs nothing. Old frames are thinned
 * out, and the oldest are dropped when there are too many changes.
 *
 * Invariant: `changeCount` is the sum of the sizes of the frames.
 */
export class History {
  /** Oldest first. */
  private frames: Frame[] = [];
  /** Frames name subjects by number, so that they do not keep a deleted queue in memory. */
  private readonly ids = new WeakMap<object, number>();
  private lastId = 0;
  private changeCount = 0;
  private thinnedAtMs = -Infinity;

  constructor(private readonly maxAgeMs: number) {}

  /** Call at most once for each subject and sample, with its figures in the sample before. Then call `addFrame`. */
  noteChange(subject: object, before: Figures): void {
    const last = this.frames.at(-1);
    if (!last) return;
    const id = this.ids.get(subject) ?? ++this.lastId;
    this.ids.set(subject, id);
    last.figures.set(id, before);
    this.changeCount++;
  }

  addFrame(atMs: number): void {
    this.frames.push({ atMs, figures: new Map() });
    if (atMs - this.thinnedAtMs >= MINUTE_MS) this.thin(atMs);
    // One frame beyond `maxAgeMs` is kept, because it gives the figures for that age.
    const isOutdated = (): boolean => atMs - (this.frames[1]?.atMs ?? atMs) > this.maxAgeMs;
    while (this.changeCount > MAX_CHANGES || isOutdated())
      this.changeCount -= (this.frames.shift() as Frame).figures.size;
  }

  /**
   * For each time, newest first, the figures of the last sample up to then. The result ends where the history does.
   * `latest` are the subject's figures in the newest sample.
   */
  at(subject: object, latest: Figures, timesMs: readonly number[]): Figures[] {
    const id = this.ids.get(subject) ?? 0;
    const found: Figures[] = [];
    let index = this.frames.length - 1;
    let figures = latest;
    for (const timeMs of timesMs) {
      while (index >= 0 && (this.frames[index] as Frame).atMs > timeMs)
        figures = this.frames[--index]?.figures.get(id) ?? figures;
      if (index < 0) break;
      found.push(figures);
    }
    return found;
  }

  private thin(nowMs: number): void {
    const kept: Frame[] = [];
    for (const frame of this.frames) {
      const earlier = kept.at(-1);
      const ageMs = nowMs - frame.atMs;
      const slotOf = ({ atMs }: Frame): number => Math.floor(atMs / spacingMsAt(ageMs));
      if (earlier && ageMs > FULL_DETAIL_MS && slotOf(earlier) === slotOf(frame)) this.merge(frame, earlier);
      else kept.push(frame);
    }
    this.frames = kept;
    this.thinnedAtMs = nowMs;
  }

  private merge(frame: Frame, earlier: Frame): void {
    for (const [id, figures] of frame.figures) {
      if (earlier.figures.has(id)) this.changeCount--;
      else earlier.figures.set(id, figures);
    }
  }
}
