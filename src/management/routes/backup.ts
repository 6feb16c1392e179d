import type { Broker } from '../../core/broker/broker.ts';
import { errorText } from '../../runtime/startup-error.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { HttpError, unavailable } from '../errors.ts';
import { strictRoute } from './strict.ts';

const HEADERS = {
  'content-type': 'application/octet-stream',
  'content-disposition': 'attachment; filename="leveret.backup"',
};

/** A broker sends one backup at a time, which bounds the memory, and the connections to PostgreSQL, that backups take. */
const backingUp = new WeakSet<Broker>();

async function backUp(request: ApiRequest): Promise<Response> {
  const { broker, hono } = request;
  // The router would drop the body of a HEAD unread, and leave its snapshot open.
  if (hono.req.method === 'HEAD') return hono.body(null, 200, HEADERS);
  const { BackupDownload } = await import('../backup-download.ts');
  if (backingUp.has(broker)) throw new HttpError(409, 'conflict', 'Another backup of this broker is running');
  backingUp.add(broker);
  const snapshot = await broker.store.snapshot().catch((error) => {
    backingUp.delete(broker);
    throw unavailable(`No snapshot can be taken: ${errorText(error)}`);
  });
  return hono.body(new BackupDownload(request, snapshot, () => backingUp.delete(broker)).body, 200, HEADERS);
}

export const backupRoutes: Route[] = [strictRoute(['GET', '/backup', 'administrator'], {}, backUp)];
