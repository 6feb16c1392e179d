import type { VirtualHost } from '../../core/vhost/vhost.ts';

/** Which connection has each client id. A cluster needs no more, since all of a vhost's clients are served by one node. */
export class ClientIds<Holder> {
  private readonly byVhost = new WeakMap<VirtualHost, Map<string, Holder>>();

  holderOf(vhost: VirtualHost, id: string): Holder | undefined {
    return this.byVhost.get(vhost)?.get(id);
  }

  claim(vhost: VirtualHost, id: string, holder: Holder): void {
    this.byVhost.set(vhost, (this.byVhost.get(vhost) ?? new Map<string, Holder>()).set(id, holder));
  }

  release(vhost: VirtualHost, id: string, holder: Holder): void {
    if (this.holderOf(vhost, id) === holder) this.byVhost.get(vhost)?.delete(id);
  }
}
