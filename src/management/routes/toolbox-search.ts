// Finding and exporting messages, a page at a time. Neither changes anything.
import * as v from 'valibot';
import { lineOf } from '../../core/toolbox/line-format.ts';
import { originOf } from '../../core/toolbox/origin.ts';
import { type Reading, selectionOf } from '../../core/toolbox/request.ts';
import { MAX_PAGE_MESSAGES, searchPage } from '../../core/toolbox/search.ts';
import { type Found, placeOf } from '../../core/toolbox/source.ts';
import { tableToTypedJson } from '../../core/toolbox/typed-json.ts';
import { exactJsonOf } from '../../message/exact-json.ts';
import { textToJson } from '../../message/json-values.ts';
import { headersOf } from '../../message/message.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { auditHere } from '../audit.ts';
import { browsedViewer } from '../views/browsed.ts';
import { count, upTo } from './fields.ts';
import { type Input, strictRoute } from './strict.ts';
import { cursor, cursorText, readingOf, selecting, selectionRequestOf } from './toolbox-input.ts';

const pageSize = v.pipe(upTo(MAX_PAGE_MESSAGES), v.minValue(1, 'must be at least 1'));
const exporting = { ...selecting, cursor: v.optional(cursor), count: v.optional(pageSize, MAX_PAGE_MESSAGES) };
const searching = {
  ...exporting,
  count: v.optional(pageSize, 50),
  truncate: v.optional(count),
  encoding: v.optional(v.picklist(['auto', 'base64']), 'auto'),
  typed_headers: v.optional(v.boolean(), false),
};

function readingIn(request: ApiRequest): Reading {
  request.answersBeforeStoring = true;
  const name = request.has('queue') ? { queue: request.param('queue') } : { exchange: request.param('exchange') };
  return readingOf(request, name);
}

/** `render` gives an item's JSON. */
async function pageOf(
  request: ApiRequest,
  reading: Reading,
  input: Input<typeof exporting>,
  key: 'items' | 'lines',
  render: (found: Found) => string,
): Promise<Response> {
  const asked = selectionRequestOf(reading, input);
  // The messages before the cursor have been passed over already.
  const span = input.cursor ? { ...asked, cursor: input.cursor, skip: 0 } : asked;
  const { items, examined, tooLarge, next } = await searchPage(
    await selectionOf(reading, span),
    input.count,
    (found) => {
      const json = render(found);
      return [json, json.length];
    },
  );
  const facts = { total: reading.source.total ?? null, examined, too_large: tooLarge, next: cursorText(next) };
  return request.jsonResponse(`${JSON.stringify(facts).slice(0, -1)},"${key}":[${items.join(',')}]}`);
}

function search(request: ApiRequest, input: Input<typeof searching>): Promise<Response> {
  const reading = readingIn(request);
  const { vhost, source } = reading;
  const viewOf = browsedViewer(vhost, source.queue, input);
  return pageOf(request, reading, input, 'items', (found) => {
    const { message, partition, dueMs } = found;
    const isInWorkQueue = source.queue && partition === undefined;
    const origin = isInWorkQueue ? originOf(vhost, source.queue.name, message, headersOf(message)) : undefined;
    const replayTo = origin && origin.queue !== source.queue?.name ? textToJson(origin.queue) : null;
    const typed = input.typed_headers ? tableToTypedJson(headersOf(message)) : undefined;
    return exactJsonOf({ ...viewOf(found), partition, due_at: dueMs, replay_to: replayTo, typed_headers: typed });
  });
}

async function exportLines(request: ApiRequest, input: Input<typeof exporting>): Promise<Response> {
  const reading = readingIn(request);
  const page = await pageOf(request, reading, input, 'lines', (found) =>
    JSON.stringify(lineOf(found.message, placeOf(reading.vhost, reading.source, found))),
  );
  // A made-up cursor must not be a way to export without a trace, so each page has its line.
  auditHere(request, 'export', { where: input.where, ids: input.ids?.length, cursor: input.cursor?.join('.') });
  return page;
}

export const searchRoutes: Route[] = ['/queues/:vhost/:queue', '/exchanges/:vhost/:exchange/delayed'].flatMap(
  (path) => [
    strictRoute(['POST', `${path}/search`, 'management'], searching, search),
    strictRoute(['POST', `${path}/export`, 'management'], exporting, exportLines),
  ],
);
