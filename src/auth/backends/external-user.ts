import { NO_PASSWORD } from '../passwords.ts';
import { User } from '../user.ts';
import type { LoginFacts } from './backend.ts';

/** The user of one login, who is not stored. */
export abstract class ExternalUser extends User {
  constructor(
    protected facts: LoginFacts,
    private readonly storedUser: User | undefined,
  ) {
    super({ name: facts.name, password: NO_PASSWORD, tags: facts.tags, limits: {} });
  }

  override get stored(): User | undefined {
    return this.storedUser;
  }

  override get reference(): object {
    return this.facts;
  }
}
