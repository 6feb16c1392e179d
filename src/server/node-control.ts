import { type Broker, SHUTDOWN } from '../core/broker/broker.ts';
import type { NodeControls } from '../management/node-controls.ts';
import { InvalidInput } from '../runtime/invalid-input.ts';
import type { LogLevel } from '../runtime/logger.ts';
import { errorText, StartupError } from '../runtime/startup-error.ts';
import { Changes } from './changes.ts';
import { eraseAll } from './erase.ts';
import type { Listeners } from './listeners.ts';

/** What only the owner of the process can do. */
export interface ProcessControls {
  shutDown(): void;
  setLogLevel(level: LogLevel): void;
}

/** A broker with test controls stops and starts through them, because they track what is stopped. */
type TestSteps = Record<'stop' | 'start' | 'reset', () => Promise<void>>;

interface NodeControlParts {
  readonly broker: Broker;
  /** A function, because the listeners serve the controls and so are made after them. */
  readonly listeners: () => Listeners;
  /** Does what a start does: makes a new store's default user, and reads and loads the definitions. */
  readonly provision: () => Promise<void>;
  readonly isClustered: boolean;
  readonly testControls: TestSteps | undefined;
  readonly process: ProcessControls | undefined;
}

/** Stops, erases and starts the broker inside a process that runs on. The HTTP ports stay open throughout. */
export class NodeControl implements NodeControls {
  isAppStopped = false;
  private arePortsClosed = false;
  private isClosed = false;
  private readonly changes: Changes;

  constructor(private readonly parts: NodeControlParts) {
    this.changes = new Changes(parts.broker.store.journal);
  }

  stopApp(): Promise<void> {
    const { broker, isClustered, testControls } = this.parts;
    return this.changes.run(async () => {
      if (isClustered) {
        throw new InvalidInput("a cluster's nodes share one store, so a node has no data of its own. Use shutdown");
      }
      this.isAppStopped = true;
      if (testControls) return testControls.stop();
      this.closePorts();
      broker.outage = 'the application is stopped';
      await this.closeVhosts();
    });
  }

  startApp(): Promise<void> {
    const { broker, testControls } = this.parts;
    return this.changes.run(async () => {
      if (!this.isAppStopped) return;
      if (testControls) {
        await testControls.start();
        await this.openPorts();
      } else {
        await this.openVhostsAndPorts();
      }
      broker.outage = undefined;
      this.isAppStopped = false;
    });
  }

  reset(): Promise<void> {
    const { broker, testControls } = this.parts;
    return this.changes.run(async () => {
      if (!this.isAppStopped) {
        throw new InvalidInput(
          "this command requires the 'rabbit' app to be stopped. Stop it with 'rabbitmqctl stop_app'",
        );
      }
      if (testControls) return testControls.reset().finally(() => testControls.stop());
      eraseAll(broker);
      await broker.store.journal.flush();
    });
  }

  suspendListeners(): Promise<void> {
    return this.changes.run(async () => this.closePorts());
  }

  resumeListeners(): Promise<void> {
    return this.changes.run(async () => {
      if (this.isAppStopped)
        throw new InvalidInput("the application is stopped. Start it with 'rabbitmqctl start_app'");
      await this.openPorts();
    });
  }

  shutDown(): void {
    this.process.shutDown();
  }

  setLogLevel(level: LogLevel): void {
    this.process.setLogLevel(level);
  }

  /** Lets a change finish, so that it opens no port after the broker has closed them. */
  async close(): Promise<void> {
    await this.changes.close();
    this.isClosed = true;
  }

  private get process(): ProcessControls {
    if (!this.parts.process) throw new InvalidInput('only a broker that was started by leveret start can do this');
    return this.parts.process;
  }

  /** Replaces each running vhost with an unopened one, so that a start reads it from the store. */
  private async closeVhosts(): Promise<void> {
    const { broker } = this.parts;
    await broker.stop();
    await broker.store.journal.synced();
    for (const vhost of broker.vhosts.all) broker.vhosts.abortAndReplace(vhost, SHUTDOWN);
  }

  /** If any step fails, the application stays stopped. */
  private async openVhostsAndPorts(): Promise<void> {
    const { broker, provision } = this.parts;
    try {
      await broker.restart(async () => {
        for (const { name } of broker.vhosts.all) await broker.vhosts.open(name);
        await provision();
      });
      await this.openPorts();
    } catch (error) {
      await this.closeVhosts();
      throw error;
    }
  }

  private closePorts(): void {
    this.parts.listeners().closeClientPorts();
    this.arePortsClosed = true;
  }

  private async openPorts(): Promise<void> {
    if (!this.arePortsClosed || this.isClosed) return;
    const listeners = this.parts.listeners();
    // The test controls may have opened them meanwhile.
    listeners.closeClientPorts();
    await listeners.reopenClientPorts().catch((error) => {
      throw error instanceof StartupError ? new InvalidInput(errorText(error)) : error;
    });
    this.arePortsClosed = false;
  }
}
