// An import is refused at its first fault. A review finds all of them, and changes nothing.
import { BrokerError } from '../../message/errors.ts';
import { InvalidInput } from '../../runtime/invalid-input.ts';
import { nextTurn } from '../../runtime/real-time.ts';
import type { Broker } from '../broker/broker.ts';
import { documentOf, type SectionName } from './document.ts';
import { ALL_SECTIONS, ImportPlan } from './import.ts';
import { isObject } from './shapes.ts';

const ITEMS_PER_TURN = 64;
/** In these sections, a note always means that the item is left out. */
const TOPOLOGY: readonly SectionName[] = ['exchanges', 'queues', 'bindings'];

export interface Finding {
  readonly section: SectionName;
  readonly index: number;
  readonly reason: string;
  /** If not, the item is imported, but for the part that the reason names. */
  readonly refused: boolean;
}

/** Each item is judged as if those that were refused before it were not there. */
export async function reviewDefinitions(broker: Broker, json: unknown): Promise<Finding[]> {
  if (!isObject(json)) throw new InvalidInput('definitions must be a JSON object');
  const plan = new ImportPlan(broker, { defaultVhost: broker.settings.defaultVhost });
  const findings: Finding[] = [];
  for (const section of ALL_SECTIONS) {
    const items = json[section] ?? [];
    if (!Array.isArray(items)) throw new InvalidInput(`${section} must be a list`);
    for (const [index, item] of items.entries()) {
      if (index % ITEMS_PER_TURN === 0) await nextTurn();
      plan.notes.clear();
      try {
        await plan.check([{ ...documentOf({ json: { [section]: [item] } }), mistakes: [] }]);
        for (const reason of plan.notes) findings.push({ section, index, reason, refused: TOPOLOGY.includes(section) });
      } catch (error) {
        if (!(error instanceof InvalidInput || error instanceof BrokerError)) throw error;
        findings.push({ section, index, reason: error.message.replace(/^\w+\[0\](: |\.)/, ''), refused: true });
      }
    }
  }
  return findings;
}
