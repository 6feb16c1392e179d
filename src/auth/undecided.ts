// Permission checks never wait. One that needs another server's answer throws, and its operation is tried again.
import { accessRefused, BrokerError } from '../message/errors.ts';

/** An operation asks one question for each name and routing key that it has. */
const MAX_QUESTIONS = 256;

/** Thrown before the operation has changed anything. To code that does not wait for the answer, it is a refusal. */
export class Undecided extends BrokerError {
  /** `answered` never rejects. */
  constructor(readonly answered: Promise<void>) {
    super('ACCESS_REFUSED', 'the login back end has not answered yet');
  }
}

/** Whether a check ends without a refusal. One that is undecided still throws, so that it is tried again. */
export function passes(check: () => unknown): boolean {
  try {
    check();
    return true;
  } catch (error) {
    if (error instanceof BrokerError && !(error instanceof Undecided)) return false;
    throw error;
  }
}

/** Runs the operation, and again after each answer that it needs. `first` is what an earlier try has thrown. */
export async function untilDecided<Result>(operation: () => Result, first?: Undecided): Promise<Awaited<Result>> {
  if (first) await first.answered;
  for (let questions = 0; questions < MAX_QUESTIONS; questions++) {
    try {
      return await operation();
    } catch (thrown) {
      if (!(thrown instanceof Undecided)) throw thrown;
      await thrown.answered;
    }
  }
  throw accessRefused(`the operation needs more than ${MAX_QUESTIONS} answers from the login back end`);
}
