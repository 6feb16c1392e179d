// The user's unfinished work. It outlasts going to another page, but is never stored, since it may hold message bodies.

/** By field name, what has been entered in a form. */
export type Draft = Map<string, string>;

export const drafts = new Map<string, Draft>();

/** By section, the filter, order and page that it last had. */
export const lastQueries = new Map<string, Record<string, string | undefined>>();

let owner: string | undefined;

/** Forgets everything, unless it belongs to this user. */
export function keepDraftsFor(username: string | undefined): void {
  if (username !== owner || username === undefined) {
    drafts.clear();
    lastQueries.clear();
  }
  owner = username;
}
