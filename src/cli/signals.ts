import { closeSync } from 'node:fs';
import { isatty } from 'node:tty';

/** Windows sends SIGHUP when the console closes, and ends the process a few seconds later. */
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', ...(process.platform === 'win32' ? ['SIGHUP'] : [])];

/**
 * The signals that a broker answers. They are heard from the moment that this is made, so none is fatal during
 * start-up. The handlers stay: a terminal's Ctrl-C comes twice when npm passes it on as well.
 */
export class Signals {
  /** Resolves with the name of the first signal that asks for a stop. */
  readonly stop = new Promise<string>((resolve) => {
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

/** Node restores the modes of its terminals when it exits, and aborts if one has hung up, unless that one is closed. */
function closeLostTerminalsAtExit(): void {
  const terminals = [0, 1, 2].filter((descriptor) => isatty(descriptor));
  process.on('exit', () => {
    for (const descriptor of terminals) if (!isatty(descriptor)) closeSync(descriptor);
  });
}
