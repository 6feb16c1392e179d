import type { ApiRequest, Route } from '../api-request.ts';
import type { DevControls } from '../dev-controls.ts';
import { unavailable } from '../errors.ts';

/** A test's crash drops a vhost's writes while the journal reports them stored, so such a change must not get a 2xx. */
export function failingOnCrash(route: Route, controls: DevControls): Route {
  const [verb, path, rank, handle] = route;
  if (verb === 'GET' || !/:vhost|^\/definitions/.test(path)) return route;
  const handleUnlessCrashed = async (request: ApiRequest): Promise<unknown> => {
    const lastCrash = controls.lastCrash();
    const result = await handle(request);
    if (request.answersBeforeStoring) return result;
    // A failed write is reported by the flush that follows every change.
    await request.broker.store.journal.flush().catch(() => {});
    if (controls.lastCrash(request.has('vhost') ? request.param('vhost') : undefined) <= lastCrash) return result;
    throw unavailable('A test has caused a crash, so the change may be lost');
  };
  return [verb, path, rank, handleUnlessCrashed];
}
