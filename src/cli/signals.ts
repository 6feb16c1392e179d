import { closeSync } from 'node:fs';
import { isatty } from 'node:tty';

/** Windows sends SIGHUP when the console closes, and ends the process a few seconds later. */
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', ...(process.platform === 'win32' ? ['SIGHUP'] : [])];

/**
 * Handles a broker's signals from the moment of construction, so that none is fatal during start-up. The handlers are
 * never removed, because a terminal's Ctrl-C arrives twice when npm forwards it too.
 */
export class Signals {
  /** Stops the broker as a signal would. */
  requestStop!: (cause: string) => void;
  /** Resolves with the name of the first signal that asks for a stop. */
  readonly stop = new Promise<string>((resolve) => {
    this.requestStop = resolve;
    for (const signal of STOP_SIGNALS) process.on(signal, resolve);
  });
  private hasHungUp = false;
  private reload: (() => void) | undefined;

  constructor() {
    closeLostTerminalsAtExit();
    process.on('SIGHUP', () => {
      this.hasHungUp = true;
      this.reload?.();
    });
  }

  /** Calls `reload` for each SIGHUP, and at once if there has been one. */
  onHangUp(reload: (() => void) | undefined): void {
    this.reload = reload;
    if (this.hasHungUp) reload?.();
  }
}

/** At exit Node restores its terminals' modes, and aborts if a terminal has hung up but is still open. */
export function closeLostTerminalsAtExit(): void {
  const terminals = [0, 1, 2].filter((descriptor) => isatty(descriptor));
  process.on('exit', () => {
    for (const descriptor of terminals) if (!isatty(descriptor)) closeSync(descriptor);
  });
}
