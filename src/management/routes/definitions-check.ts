import { parseDefinitions } from '../../core/definitions/json.ts';
import { reviewDefinitions } from '../../core/definitions/review.ts';
import type { ApiRequest, Route } from '../api-request.ts';

async function check(request: ApiRequest): Promise<object> {
  request.answersBeforeStoring = true;
  return { findings: await reviewDefinitions(request.broker, request.json(parseDefinitions)) };
}

export const definitionsCheckRoutes: Route[] = [['POST', '/definitions-check', 'administrator', check]];
