import type { Server as TlsServer } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { type Clock, DeadlineTimer } from '../runtime/clock.ts';
import { inBackground } from '../runtime/error-boundary.ts';
import type { Listening } from '../runtime/listening.ts';
import type { Logger } from '../runtime/logger.ts';
import { Sequence } from '../runtime/one-at-a-time.ts';
import { errorText } from '../runtime/startup-error.ts';
import { type Certificates, checkTls, contextOptionsOf, readCertificates, type TlsSettings } from '../runtime/tls.ts';

/** The files are polled, because a mounted secret changes by a swap of links, which `fs.watch` does not report. */
const POLL_MS = 5000;

export type SecureListener = Pick<Listening, 'servers' | 'authority'> & { tls: TlsSettings };

/** What a listener's files hold, or why they cannot be read. */
type Contents = Certificates | string;

/** Gives a listener's new connections the certificates that its files hold now. Unusable ones leave the old in use. */
export class CertificateWatcher {
  private readonly timer: DeadlineTimer;
  private readonly reads = new Sequence();
  private lastSeen: Contents;
  private lastTried: Contents;
  private stopped = false;

  constructor(
    private readonly listener: SecureListener,
    clock: Clock,
    private readonly logger: Logger,
    private readonly onReloaded: () => unknown,
  ) {
    const { cert, key, ca } = listener.tls;
    this.lastSeen = this.lastTried = { cert, key, ca };
    this.timer = new DeadlineTimer(clock, () => inBackground(logger, this.poll()));
    this.timer.fireIn(POLL_MS);
  }

  /** Loads the files now, even if they have not changed. */
  reload(): Promise<void> {
    return this.reads.run(async () => this.adopt(await this.read()));
  }

  /** It does not wait for a read, which on a network's file system may never end. */
  stop(): void {
    this.stopped = true;
    this.timer.cancel();
  }

  /** A change counts once two polls agree, since a certificate and its key are written one after the other. */
  private poll(): Promise<void> {
    return this.reads.run(async () => {
      const [before, now] = [this.lastSeen, await this.read()];
      if (!this.stopped) this.timer.fireIn(POLL_MS);
      if (isDeepStrictEqual(now, before) && !isDeepStrictEqual(now, this.lastTried)) await this.adopt(now);
    });
  }

  private async read(): Promise<Contents> {
    this.lastSeen = await readCertificates(this.listener.tls.files).catch(errorText);
    return this.lastSeen;
  }

  private async adopt(contents: Contents): Promise<void> {
    const { listener, logger } = this;
    const facts = { listener: listener.authority, certfile: listener.tls.files.certfile };
    if (this.stopped) return;
    this.lastTried = contents;
    try {
      if (typeof contents === 'string') throw new Error(contents);
      const tls = { ...listener.tls, ...contents };
      checkTls(tls);
      for (const server of listener.servers) (server as TlsServer).setSecureContext(contextOptionsOf(tls));
      listener.tls = tls;
    } catch (error) {
      logger.error({ ...facts, cause: errorText(error) }, 'The new certificates are unusable, so the old ones stay');
      return;
    }
    await this.onReloaded();
    logger.info(facts, 'Certificates read again');
  }
}
