/** Protects untyped callers: a misspelt `dataDir` or `partition` must not silently select the default. */
export function checkOptionNames(options: object, known: readonly string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new TypeError(`There is no option '${unknown}'. The options are ${known.join(', ')}.`);
}
