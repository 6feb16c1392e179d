/** For the commands that need no broker. It loads the configuration's code only when it is called. */
export async function readRelease(): Promise<string> {
  return (await import('../config/configuration.ts')).configuredRelease(process.env);
}
