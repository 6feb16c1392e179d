import { type Document, documentOf } from '../../core/definitions/document.ts';
import { exportBroker, exportVhost } from '../../core/definitions/export.ts';
import { type ImportPlan, importDefinitions, type Placement } from '../../core/definitions/import.ts';
import { parseDefinitions } from '../../core/definitions/json.ts';
import { textOf } from '../../runtime/text-file.ts';
import type { ApiRequest, Route } from '../api-request.ts';
import { exportAcross, importAcross } from '../cluster/definitions.ts';
import { checkAdministratorRemains } from '../conditions.ts';
import { badRequest } from '../errors.ts';
import { formPart, isFormData } from '../form-data.ts';
import { NOTES_HEADER } from '../settings.ts';
import { checkImportedPolicies } from './policies.ts';

/** Clients limit the size of headers. The log has every note. */
const MAX_NOTES_SHOWN = 10;

/** The body itself, or the part named `file` of a form. */
function jsonOf(request: ApiRequest): unknown {
  const type = request.hono.req.header('content-type') ?? '';
  if (!isFormData(type)) return request.json(parseDefinitions);
  const file = formPart(request.bytes, type, 'file');
  if (!file) throw badRequest("the form has no whole part named 'file'");
  return parseDefinitions(textOf(file));
}

/** How many items each section has. */
function contentsOf({ mistakes, ...document }: Document): object {
  const sections = Object.entries(document).filter(([, items]) => Array.isArray(items) && items.length > 0);
  return Object.fromEntries(sections.map(([name, items]) => [name, (items as unknown[]).length]));
}

export const documentIn = (request: ApiRequest): Document => documentOf({ json: jsonOf(request) });

export function placementOf(request: ApiRequest): Placement {
  return request.has('vhost')
    ? { onlyVhost: request.vhost().name }
    : { defaultVhost: request.broker.settings.defaultVhost };
}

/** Throws if the import would do what the routes for policies and for users refuse. */
export function checkImport(request: ApiRequest, { users }: Document, plan: ImportPlan): void {
  checkImportedPolicies(request, plan);
  // An import into one vhost leaves the users out.
  if (request.has('vhost')) return;
  const accounts = users.map((user) => ({ ...user, hasPassword: Boolean(user.password || user.password_hash) }));
  checkAdministratorRemains(request, accounts);
}

async function load(request: ApiRequest): Promise<Response> {
  const { broker } = request;
  const [placement, document] = [placementOf(request), documentIn(request)];
  request.auditDetails = contentsOf(document);
  const documents = [document];
  const authorize = (plan: ImportPlan): void => {
    request.authorize();
    checkImport(request, document, plan);
  };
  const requester = { user: request.user, authorize };
  const cluster = request.isFromNode ? undefined : request.context.cluster;
  const notes = await (cluster
    ? importAcross(cluster, documents, placement, requester)
    : importDefinitions(broker, documents, placement, requester));
  for (const note of notes) broker.logger.warn({ note }, 'Definitions loaded, with a note');
  const shown = encodeURIComponent(JSON.stringify(notes.slice(0, MAX_NOTES_SHOWN).map((note) => note.slice(0, 200))));
  return request.hono.body(null, 204, notes.length > 0 ? { [NOTES_HEADER]: shown } : {});
}

export const definitionRoutes: Route[] = [
  [
    'GET',
    '/definitions',
    'administrator',
    ({ context }) => (context.cluster ? exportAcross(context.cluster) : exportBroker(context.broker)),
  ],
  ['GET', '/definitions/:vhost', 'administrator', (request) => exportVhost(request.broker, request.vhost())],
  ['POST', '/definitions', 'administrator', load],
  ['POST', '/definitions/:vhost', 'administrator', load],
];
