import fc from 'fast-check';
import { expect, test } from 'vitest';
import { placementFor } from '../../src/cluster/placement.ts';

test('from any start, each vhost gets one owner, and the shares come to differ by one at most', () => {
  const starts = fc.array(fc.option(fc.constantFrom('a', 'b', 'c', 'leaving')), { maxLength: 20 });
  fc.assert(
    fc.property(starts, (start) => {
      const names = ['a', 'b', 'c'];
      const nodes = [...names, 'leaving'].map((name) => ({
        name,
        address: '',
        isLive: true,
        isWilling: name !== 'leaving',
      }));
      const scopes = [...start.keys()];
      const owners = start.map((node) => (node === 'leaving' ? null : node));
      const ownedBy = (name: string) => scopes.filter((scope) => owners[scope] === name);

      for (let beat = 0; beat < 8; beat++) {
        const ownerships = owners.flatMap((node, scope) => (node ? { scope, node, holder: '' } : []));
        const plans = names.map((name) => placementFor(name, scopes, { nodes, ownerships, catalogVersion: null }));
        expect(plans.flatMap(({ toClaim }) => toClaim).sort()).toEqual(scopes.filter((scope) => !owners[scope]).sort());
        if (beat === 7) expect(plans).toEqual(names.map(() => ({ toClaim: [], surplus: 0 })));
        for (const [index, { toClaim, surplus }] of plans.entries()) {
          for (const scope of ownedBy(names[index]).slice(0, surplus)) owners[scope] = null;
          for (const scope of toClaim) owners[scope] = names[index];
        }
      }
      const shares = names.map((name) => ownedBy(name).length);
      expect(Math.max(...shares) - Math.min(...shares)).toBeLessThanOrEqual(1);
    }),
  );
});
