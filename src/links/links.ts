import type { Broker } from '../core/broker/broker.ts';
import { inBackground } from '../runtime/error-boundary.ts';
import type { LinkOptions, LinkStatus } from './kind.ts';
import type { Supervisor } from './supervisor.ts';

/** A broker's links. This is all of `links/` that is loaded until there is one, because start-up time matters. */
export class Links {
  private supervisor: Supervisor | undefined = undefined;
  private loading: Promise<Supervisor> | undefined = undefined;

  constructor(
    private readonly broker: Broker,
    private readonly options: LinkOptions,
  ) {
    broker.linkParameters.loadRules = () => import('./rules.ts');
  }

  /** Of the links on this node. */
  get statuses(): LinkStatus[] {
    return this.supervisor?.statuses ?? [];
  }

  /** Call it once the ports are open, since a link may dial its own broker. */
  async start(): Promise<void> {
    const { linkParameters } = this.broker;
    linkParameters.onChange = (vhost) => this.refresh(vhost);
    for (const vhost of linkParameters.vhosts) this.refresh(vhost);
    await this.settled();
  }

  /** Resolves when the links match the changes so far. They may still be connecting. */
  async settled(): Promise<void> {
    await (await this.loading)?.settled();
  }

  /** Returns false if there is no such link on this node. */
  restart(kind: string, vhost: string, name: string): boolean {
    return this.supervisor?.restart(kind, vhost, name) ?? false;
  }

  /** Lets the links hear the confirms that they are owed, and closes their ends. */
  async close(): Promise<void> {
    this.broker.linkParameters.onChange = undefined;
    if (this.loading) await (await this.loading).close();
  }

  private refresh(vhost: string): void {
    this.loading ??= import('./supervisor.ts').then(({ Supervisor }) => {
      this.supervisor = new Supervisor(this.broker, this.options);
      return this.supervisor;
    });
    inBackground(
      this.broker.logger,
      this.loading.then((supervisor) => supervisor.refresh(vhost)),
    );
  }
}
