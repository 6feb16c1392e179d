// What a parameter must be like before it is stored.
import type { User } from '../auth/user.ts';
import type { Broker } from '../core/broker/broker.ts';
import type { GivenParameter } from '../core/broker/link-parameters.ts';
import { tableFrom } from '../message/plain.ts';
import { fitsShortString } from '../message/text.ts';
import { InvalidInput } from '../runtime/invalid-input.ts';
import { textWithoutSecrets } from '../runtime/secrets.ts';
import type { LinkKind } from './kind.ts';
import { KINDS } from './kinds.ts';
import { checkMayUse } from './owners.ts';

const MAX_VALUE_CHARS = 65_536;

const kindOf = (component: string): LinkKind | undefined =>
  KINDS.find(({ components }) => components.includes(component));

export function faultsOf(parameter: GivenParameter): string[] {
  const { component, name, value } = parameter;
  const kind = kindOf(component);
  if (!kind) return [`component ${component} not found`];
  if (name === '' || !fitsShortString(name)) return ['the name must have 1 to 255 bytes'];
  try {
    // This throws for a value that is nested too deeply, or has a name that no table can carry.
    tableFrom({ value });
  } catch (error) {
    return [faultOf(error)];
  }
  if (JSON.stringify(value ?? null).length > MAX_VALUE_CHARS)
    return [`the value must have at most ${MAX_VALUE_CHARS} characters`];
  return kind.faultsOf(parameter).map(textWithoutSecrets);
}

/** As `faultsOf`, and also why this user may not make the link. */
export async function faultsFor(broker: Broker, user: User, parameter: GivenParameter): Promise<string[]> {
  const faults = faultsOf(parameter);
  if (faults.length > 0) return faults;
  if (user.hasToken && !user.hasTag('administrator'))
    return ["a link outlasts a token, so it needs a stored user or an administrator's token"];
  for (const uri of (kindOf(parameter.component) as LinkKind).urisOf(parameter)) {
    const fault = await checkMayUse(broker, user, uri).catch(faultOf);
    if (fault) return [fault];
  }
  return [];
}

function faultOf(error: unknown): string {
  if (error instanceof InvalidInput) return textWithoutSecrets(error.message);
  throw error;
}
