/** Why a message left its way. Losses are counted by this. */
export type LossReason =
  | 'unroutable'
  | 'refused'
  | 'expired'
  | 'overflowed'
  | 'rejected'
  | 'delivery-limit'
  | 'cycle'
  | 'purged'
  | 'deleted'
  | 'trimmed';
