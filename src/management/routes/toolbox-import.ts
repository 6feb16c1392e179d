import * as v from 'valibot';
import { checked } from '../../core/definitions/json.ts';
import { importLines } from '../../core/toolbox/import.ts';
import { linesOf, textOf } from '../../runtime/text-file.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { auditHere } from '../audit.ts';
import { ReadAccess } from '../read-access.ts';
import { count, flag, routingKey } from './fields.ts';
import { checkNames } from './strict.ts';

const QUERY = { queue: v.optional(routingKey), first_line: v.optional(count, 1), dry_run: flag };

/** The body is JSON Lines, so the options are in the query. */
async function importMessages(request: ApiRequest): Promise<object> {
  const query = request.hono.req.query();
  checkNames(query, Object.keys(QUERY), 'query parameter');
  const { queue, first_line: firstLine, dry_run: isDryRun } = checked(v.object(QUERY), query);
  const lines = linesOf(textOf(request.bytes).trimEnd());
  const authorize = () => new ReadAccess(request).access;
  request.answersBeforeStoring = isDryRun;
  const outcome = await importLines(request.broker, request.vhost(), { lines, firstLine, queue, isDryRun }, authorize);
  if (!isDryRun) auditHere(request, 'import', { queue, first_line: firstLine, ...outcome });
  return outcome;
}

export const importRoutes: Route[] = [['POST', '/import/:vhost', 'management', importMessages]];
