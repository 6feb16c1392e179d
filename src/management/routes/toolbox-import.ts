import * as v from 'valibot';
import { checked } from '../../core/definitions/json.ts';
import { checkpointOf, refusalOf } from '../../core/toolbox/checkpoint.ts';
import { importLines } from '../../core/toolbox/import.ts';
import { writableQueue } from '../../core/toolbox/rights.ts';
import { linesOf, textOf } from '../../runtime/text-file.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { auditHere } from '../audit.ts';
import { badRequest } from '../errors.ts';
import { count, flag, routingKey } from './fields.ts';
import { checkNames, type Input, strictRoute } from './strict.ts';

/** Leaves a stream room to grow within the numbers that are exact. */
const MAX_OFFSET = 2 ** 47;
const QUERY = {
  queue: v.optional(routingKey),
  first_line: v.optional(count, 1),
  dry_run: flag,
  revision: v.optional(count),
  offset: v.optional(v.pipe(count, v.maxValue(MAX_OFFSET))),
};
const ASKING = { queue: routingKey, body_bytes: v.optional(count, 0) };

/** The body is JSON Lines, so the options are in the query. */
async function importMessages(request: ApiRequest): Promise<object> {
  const query = request.hono.req.query();
  checkNames(query, Object.keys(QUERY), 'query parameter');
  const { queue, first_line: firstLine, dry_run: isDryRun, revision, offset } = checked(v.object(QUERY), query);
  const lines = linesOf(textOf(request.bytes).trimEnd());
  if (revision !== undefined && queue === undefined) throw badRequest('a revision needs a queue');
  const checkpoint = revision === undefined ? undefined : { replaces: revision, note: lines.shift() ?? '' };
  const authorize = () => request.access();
  request.answersBeforeStoring = isDryRun;
  const asked = { lines, firstLine, queue, isDryRun, checkpoint, offset };
  const outcome = await importLines(request.broker, request.vhost(), asked, authorize);
  if (!isDryRun && lines.length > 0) auditHere(request, 'import', { queue, first_line: firstLine, ...outcome });
  return outcome;
}

/** Tells an importer where it had got to, and whether a message of the given size would be refused now. */
function importState(request: ApiRequest, { queue: name, body_bytes: bodyBytes }: Input<typeof ASKING>): object {
  const { broker, context } = request;
  const vhost = request.vhost();
  const queue = writableQueue(vhost, name, request.access());
  const tooLong = (bodyBytes * 4) / 3 > context.settings.maxBodyBytes;
  return {
    checkpoint: checkpointOf(vhost, queue) ?? null,
    messages: queue.messageCount,
    consumers: queue.consumerCount,
    refusal:
      refusalOf(broker, queue, bodyBytes) ??
      (tooLong ? `a message of ${bodyBytes} bytes needs a higher management.http.max_body_size` : null),
  };
}

export const importRoutes: Route[] = [
  strictRoute(['GET', '/import/:vhost', 'management'], ASKING, importState),
  ['POST', '/import/:vhost', 'management', importMessages],
];
