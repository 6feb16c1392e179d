import { inAmqpTerms } from '../../protocols/amqp091/codec/protocol-error.ts';

function rethrow(thrown: unknown): never {
  throw inAmqpTerms(thrown);
}

/** Wraps functions of the public API, whose errors have AMQP's reply code as `code`. */
export function withReplyCodes<Api extends object>(api: Api): Api {
  const wrap =
    (call: (...given: unknown[]) => unknown) =>
    (...given: unknown[]): unknown => {
      try {
        const result = call(...given);
        return result instanceof Promise ? result.catch(rethrow) : result;
      } catch (thrown) {
        return rethrow(thrown);
      }
    };
  return Object.fromEntries(Object.entries(api).map(([name, call]) => [name, wrap(call)])) as Api;
}
