export const EXIT_CODE = {
  done: 0,
  /** Not all that was asked for was done. The command has said what was. */
  incomplete: 1,
  /** Nothing was changed. */
  failed: 2,
  /** Something may have been changed, and the broker could not say what. */
  unknown: 3,
  /** As a shell reports Ctrl-C. */
  interrupted: 130,
} as const;

export type Outcome = keyof typeof EXIT_CODE;
