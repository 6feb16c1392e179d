/** How a delivery ends. */
const VERDICTS = {
  ack: { isFailure: false, requeues: false },
  /** The message is dead-lettered or dropped. */
  reject: { isFailure: true, requeues: false },
  /** As `reject`, for a client that does not blame the message. */
  discard: { isFailure: false, requeues: false },
  requeue: { isFailure: true, requeues: true },
  /** As `requeue`, for a client that does not blame the message. */
  release: { isFailure: false, requeues: true },
  /** The requeue that follows when a channel closes. */
  abandon: { isFailure: true, requeues: true },
  /** As `abandon`, for a consumer that leaves in good order. */
  detach: { isFailure: false, requeues: true },
  /** As `detach`, where the broker itself is the cause. No version counts it towards a delivery limit. */
  undo: { isFailure: false, requeues: true },
};

export type Verdict = keyof typeof VERDICTS;

/** Only failures count towards a delivery limit. */
export const isFailure = (verdict: Verdict): boolean => VERDICTS[verdict].isFailure;
export const requeues = (verdict: Verdict): boolean => VERDICTS[verdict].requeues;
/** Whether the consumer left without an answer. */
export const isLeaving = (verdict: Verdict): boolean =>
  verdict === 'abandon' || verdict === 'detach' || verdict === 'undo';
export const isRejection = (verdict: Verdict): boolean => verdict === 'reject' || verdict === 'discard';

/** For the versions in which every return is a failure. */
export function asFailure(verdict: Verdict): Verdict {
  if (verdict === 'discard') return 'reject';
  return verdict === 'release' ? 'requeue' : verdict;
}
