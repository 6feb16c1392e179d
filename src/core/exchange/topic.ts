import type { Routable, Route, Router } from './router.ts';

/** How many keys and targets, together, the cache of recent matches may hold. */
const MAX_CACHED = 32_768;

class TrieNode<Target> {
  readonly children = new Map<string, TrieNode<Target>>();
  readonly routes = new Set<Route<Target>>();

  constructor(
    readonly word: string,
    readonly parent: TrieNode<Target> | undefined,
  ) {}
}

/** The empty key has no words. In any other key, an empty word counts as a word. */
export const wordsOf = (key: string): string[] => (key === '' ? [] : key.split('.'));

/** Consecutive `#` words are equivalent to one. */
const patternOf = ({ routingKey }: Route<unknown>): string[] =>
  wordsOf(routingKey).filter((word, index, words) => word !== '#' || words[index - 1] !== '#');

export class TopicRouter<Target> implements Router<Target> {
  private readonly root = new TrieNode<Target>('', undefined);
  private readonly cache = new Map<string, Target[]>();
  private cached = 0;
  /** How many nodes the current routing has visited. */
  private visited = 0;

  add(route: Route<Target>): void {
    let node = this.root;
    for (const word of patternOf(route)) {
      const child = node.children.get(word) ?? new TrieNode(word, node);
      node.children.set(word, child);
      node = child;
    }
    node.routes.add(route);
    this.clearCache();
  }

  remove(route: Route<Target>): void {
    let node = patternOf(route).reduce((at, word) => at.children.get(word) as TrieNode<Target>, this.root);
    node.routes.delete(route);
    for (; node.parent && node.routes.size === 0 && node.children.size === 0; node = node.parent) {
      node.parent.children.delete(node.word);
    }
    this.clearCache();
  }

  route(routable: Routable, into: Target[]): void {
    const { keys } = routable;
    const targets = keys.length === 1 ? this.targetsOf(keys[0] as string) : this.targetsOfAny(keys);
    for (const target of targets) into.push(target);
    routable.tests += this.visited;
    this.visited = 0;
  }

  private targetsOf(key: string): Target[] {
    return this.cache.get(key) ?? this.remember(key, this.match(key));
  }

  /** Removes duplicates, since many keys would otherwise multiply the targets of a wide pattern. */
  private targetsOfAny(keys: readonly string[]): Set<Target> {
    const targets = new Set<Target>();
    for (const key of keys) for (const target of this.targetsOf(key)) targets.add(target);
    return targets;
  }

  /** Follows all paths at once, so the time is at most words times nodes, however many `#` the patterns have. */
  match(key: string): Target[] {
    let reached = reach(new Set<TrieNode<Target>>(), this.root);
    for (const word of wordsOf(key)) {
      const next = new Set<TrieNode<Target>>();
      for (const node of reached) {
        if (node.word === '#') reach(next, node);
        reach(next, node.children.get(word));
        reach(next, node.children.get('*'));
      }
      this.visited += reached.size;
      reached = next;
    }
    const targets = new Set<Target>();
    for (const node of reached) for (const { target } of node.routes) targets.add(target);
    return [...targets];
  }

  private remember(key: string, targets: Target[]): Target[] {
    const cost = 1 + (key.length >> 6) + targets.length;
    if (this.cached + cost > MAX_CACHED) this.clearCache();
    this.cache.set(key, targets);
    this.cached += cost;
    return targets;
  }

  private clearCache(): void {
    if (this.cached > 0) this.cache.clear();
    this.cached = 0;
  }
}

/** Adds a node and the `#` nodes directly below it, because `#` also matches zero words. */
function reach<Target>(nodes: Set<TrieNode<Target>>, from: TrieNode<Target> | undefined): Set<TrieNode<Target>> {
  for (let node = from; node && !nodes.has(node); node = node.children.get('#')) nodes.add(node);
  return nodes;
}
