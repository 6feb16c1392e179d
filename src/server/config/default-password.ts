import { GUEST } from '../../auth/users.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import type { Layers } from '../../server/config/layers.ts';
import { readDocuments } from '../definitions.ts';

/**
 * Checks a default user who has a name and no password, and returns any warning. As in RabbitMQ, that user's password is
 * `guest`.
 */
export async function checkDefaultPassword(
  layers: Layers,
  definitions: object | string | undefined,
): Promise<string[]> {
  const user = layers.latestOf(['default_user']);
  if (!user || user.value === GUEST.username || layers.latestOf(['default_pass'])) return [];
  const problem = `${user.place}: a new store would give '${user.value}' the password 'guest', which by default works only where guest may connect from. Set default_pass or RABBITMQ_DEFAULT_PASS`;
  if (definitions === undefined) return [problem];
  // Beside definitions, RabbitMQ creates no default user. Leveret creates one unless the definitions hold users.
  if ((await readDocuments(definitions)).some(({ users }) => users.length > 0)) return [];
  throw new InvalidInput(problem);
}
