/** RabbitMQ's exit codes, which are those of sysexits.h. */
export const Exit = { usage: 64, data: 65, noUser: 67, unavailable: 69, software: 70 } as const;

export class Failure extends Error {
  constructor(
    readonly exitCode: number,
    message: string,
  ) {
    super(message);
  }
}

/** No broker answers. It may yet start. */
export class Unreachable extends Failure {
  constructor(message: string) {
    super(Exit.unavailable, message);
  }
}
