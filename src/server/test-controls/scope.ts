import type { VhostScope } from '../../management/dev-faults.ts';
import { checkOptionNames } from '../../runtime/option-names.ts';

/** Returns the vhost that a call's options name, after checking them for callers without TypeScript. */
export function scopeOf(options: VhostScope = {}, ...otherOptions: string[]): string | undefined {
  if (isHookArgument(options)) return undefined;
  // `reset('w1')` must not reset every vhost.
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new TypeError("The options must be an object, such as { vhost: 'name' }.");
  }
  checkOptionNames(options, ['vhost', ...otherOptions]);
  if (options.vhost === undefined || typeof options.vhost === 'string') return options.vhost;
  throw new TypeError("The option 'vhost' must be a string.");
}

/** In `afterEach(broker.reset)`, vitest passes its context as a function, and `node:test` as a `TestContext`. */
function isHookArgument(given: unknown): boolean {
  return typeof given === 'function' || /^(Test|Suite)Context$/.test(Object(given).constructor?.name);
}
