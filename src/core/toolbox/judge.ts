import { fieldNamed, type Judged, type Subject, TooLarge } from './fields.ts';
import { parseFilter } from './filter.ts';
import { groupOf } from './groups.ts';

/** What is asked about each message. It is plain data, so that another thread can be asked too. */
export interface Criteria {
  readonly where: readonly string[];
  /** A field, for a count. */
  readonly by: string | undefined;
}

export interface Judgement {
  /** Undefined if the message is too large for the subject's limits. */
  readonly matches: boolean | undefined;
  /** For a match, the value of the field `by`, or null if there is none. */
  readonly group: string | null;
}

export type Judge = (subject: Subject<Judged>) => Judgement;

export async function judgeFor({ where, by }: Criteria): Promise<Judge> {
  const filter = await parseFilter(where);
  const read = by === undefined ? undefined : fieldNamed(by);
  return (subject) => {
    try {
      const matches = filter(subject);
      return { matches, group: matches && read ? groupOf(read(subject), by === 'age') : null };
    } catch (error) {
      if (error instanceof TooLarge) return { matches: undefined, group: null };
      throw error;
    }
  };
}
