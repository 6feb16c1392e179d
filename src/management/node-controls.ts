import type { LogLevel } from '../runtime/logger.ts';

/** RabbitMQ calls the broker inside a node its application. It can be stopped while the process runs on. */
export interface NodeControls {
  readonly isAppStopped: boolean;
  stopApp(): Promise<void>;
  startApp(): Promise<void>;
  /** Erases everything. Throws unless the application is stopped. */
  reset(): Promise<void>;
  suspendListeners(): Promise<void>;
  resumeListeners(): Promise<void>;
  /** Only begins the end of the process. */
  shutDown(): void;
  setLogLevel(level: LogLevel): void;
}
