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
  constructor(
    message: string,
    /** False if a broker may be there, but is slow or stopped. */
    readonly isDown = true,
  ) {
    super(ExitCode.unavailable, message);
  }
}

/** The broker answers, but `stop_app` has stopped it. */
export class AppStopped extends CommandError {
  constructor() {
    super(
      ExitCode.usage,
      "this command requires the 'rabbit' app to be running. Start it with 'rabbitmqctl start_app'",
    );
  }
}
