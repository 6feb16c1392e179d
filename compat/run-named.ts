// Lets one npm script run any of several programs, by the name that comes first among its arguments.

export interface NamedProgram {
  readonly url: URL;
  /** Whether the program runs the build in dist/. */
  readonly needsBuild: boolean;
}

/** The first program is the default. Each finds its own arguments in `process.argv`. */
export async function runNamed(programs: Record<string, NamedProgram>): Promise<void> {
  const names = Object.keys(programs);
  const isNamed = /^[a-z]+$/.test(process.argv[2] ?? '');
  const [name] = isNamed ? process.argv.splice(2, 1) : names;
  if (!names.includes(name)) {
    console.error(`There is no '${name}'. Choose from: ${names.join(', ')}.`);
    process.exit(64);
  }
  if (programs[name].needsBuild) await import('../build/main.ts');
  await import(programs[name].url.href);
}
