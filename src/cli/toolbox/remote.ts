// The toolbox's calls to a broker.
import { parseExactJson } from '../../message/exact-json.ts';
import { chosenVhost } from '../broker-options.ts';
import { ApiClient, errorOf, path } from '../ctl/api-client.ts';
import { BrokerUnreachable } from '../ctl/errors.ts';
import type { Flags } from './flags.ts';

/** Every request is bounded in work, so a broker that is silent for this long is in trouble. */
const TIMEOUT_MS = 60_000;

const REFUSALS: Record<string, string> = {
  Not_Authorized: 'the broker refused the login',
  'Not management user': 'the user lacks the tag management',
};

export class Refusal extends Error {
  constructor(
    readonly status: number,
    reason: string,
  ) {
    super(REFUSALS[reason] ?? reason);
  }
}

/** Whether the request that failed may have been carried out all the same. */
export const isUncertain = (error: unknown): boolean =>
  error instanceof BrokerUnreachable || (error instanceof Refusal && error.status >= 500);

export class Remote {
  private constructor(private readonly api: ApiClient) {}

  static async find({ node, url }: Flags): Promise<Remote> {
    return new Remote(await ApiClient.find({ node, url, timeoutMs: TIMEOUT_MS }, process.env));
  }

  async call<Result>(method: string, route: string, body?: unknown): Promise<Result> {
    const response = await this.api.attempt(method, route, body);
    if (response.status >= 300) throw new Refusal(response.status, errorOf(response).message);
    try {
      return parseExactJson(response.body) as Result;
    } catch {
      throw new Error(`${this.api.url.host} is not a broker's HTTP port: its answer is not JSON`);
    }
  }

  /** Later routes answer a missing vhost only with "Not Found". */
  async checkVhost(vhost: string, advice = ''): Promise<void> {
    await this.call('GET', path`/jobs/${vhost}`).catch((error) => {
      if (!(error instanceof Refusal && error.status === 404)) throw error;
      throw new Error(`there is no vhost '${vhost}' that you may use${advice}`);
    });
  }
}

/** Fails while nothing can have changed yet, if the broker, the login or the vhost is wrong. */
export async function connect(flags: Flags): Promise<{ remote: Remote; vhost: string }> {
  const [remote, vhost] = [await Remote.find(flags), chosenVhost(flags) ?? '/'];
  await remote.checkVhost(vhost);
  return { remote, vhost };
}
