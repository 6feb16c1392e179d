/** RabbitMQ's exit codes, which are those of sysexits.h. */
export const ExitCode = { usage: 64, data: 65, noUser: 67, unavailable: 69, software: 70 } as const;

export class CommandError extends Error {
  constructor(
    readonly exitCode: number,
    message: string,
  ) {
    super(message);
  }
}

/** No broker answers. `await_startup` and `wait` retry after this error. */
export class BrokerUnreachable extends CommandError {
  constructor(message: string) {
    super(ExitCode.unavailable, message);
  }
}
