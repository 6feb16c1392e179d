import { Sequence } from '../runtime/one-at-a-time.ts';
import type { LinkOptions } from './kind.ts';

type ChangeCatalog = LinkOptions['changeCatalog'];
type Work = Parameters<ChangeCatalog>[0];

/**
 * Makes one change of all the work that comes while another is under way. In a cluster each change takes a lease and has
 * every node read the catalog, and thousands of links may store a record at one moment.
 */
export function inBatches(changeCatalog: ChangeCatalog): ChangeCatalog {
  const changes = new Sequence();
  let next: { readonly works: Work[]; readonly outcomes: Promise<PromiseSettledResult<void>[]> } | undefined;

  const run = async (works: Work[]): Promise<PromiseSettledResult<void>[]> => {
    let outcomes: PromiseSettledResult<void>[] = [];
    next = undefined;
    await changeCatalog(async () => {
      outcomes = await Promise.allSettled(works.map((work) => work()));
    });
    return outcomes;
  };

  return async (work) => {
    const works = next?.works ?? [];
    const index = works.push(work) - 1;
    next ??= { works, outcomes: changes.run(() => run(works)) };
    const outcome = (await next.outcomes)[index];
    if (outcome?.status === 'rejected') throw outcome.reason;
  };
}
