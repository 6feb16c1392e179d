import { type ChildProcess, spawn } from 'node:child_process';
import { Sequence } from '../runtime/one-at-a-time.ts';

/** npm forwards the Ctrl-C that it gets too. A copy that follows within this time counts as the same signal. */
const DUPLICATE_WITHIN_MS = 500;

/**
 * Tells a signal that went to the whole process group, as Ctrl-C does, from one that went to this process alone. Node
 * does not say who sent a signal, so an idle `cat` in the group serves as a probe: it dies of the first kind only.
 * While there is no probe, a signal counts as the second kind, so that it may be doubled but is never lost.
 */
export class GroupSignals {
  private readonly receivedAtMs = new Map<NodeJS.Signals, number>();
  private readonly checks = new Sequence();
  private probe: ChildProcess | undefined;
  private onProbeEvent = (): void => {};

  constructor() {
    this.startProbe();
  }

  hasJustReceived(signal: NodeJS.Signals): Promise<boolean> {
    const nowMs = performance.now();
    return this.checks.run(async () => {
      await this.probeEchoesOrEnds();
      return nowMs - (this.receivedAtMs.get(signal) ?? -Infinity) < DUPLICATE_WITHIN_MS;
    });
  }

  close(): void {
    this.probe?.stdin?.end();
    this.probe = undefined;
  }

  private startProbe(): void {
    const probe = spawn('cat', { cwd: '/', stdio: ['pipe', 'pipe', 'ignore'] });
    this.probe = probe;
    // A probe that fails in any way also closes, which is handled below.
    for (const source of [probe, probe.stdin]) source?.on('error', () => {});
    probe.stdout?.on('data', () => this.onProbeEvent());
    probe.on('close', (_code, signal) => {
      if (signal) this.receivedAtMs.set(signal, performance.now());
      if (signal && this.probe) this.startProbe();
      else this.probe = undefined;
      this.onProbeEvent();
    });
  }

  private probeEchoesOrEnds(): Promise<void> {
    return new Promise((resolve) => {
      this.onProbeEvent = resolve;
      if (this.probe?.stdin) this.probe.stdin.write('\n');
      else resolve();
    });
  }
}
