import type { Settings } from '../../core/broker/settings.ts';
import type { Layers } from './layers.ts';
import { flag, logLevel, name } from './values.ts';

/** The event and log exchanges show their readers every vhost's activity, so both are off by default. */
export function systemExchangesOf(
  layers: Layers,
  defaultVhost: string,
): Pick<Settings, 'eventVhost' | 'logExchangeLevel'> {
  const eventVhost = layers.get('event_exchange.vhost', name);
  const hasEvents = layers.get('leveret.event_exchange', flag) ?? eventVhost !== undefined;
  const level = layers.get('log.exchange.level', logLevel) ?? 'info';
  return {
    eventVhost: hasEvents ? (eventVhost ?? defaultVhost) : undefined,
    logExchangeLevel: layers.get('log.exchange', flag) ? level : undefined,
  };
}
