// The filed documents of each topic. They follow it through moves and merges, and are not filed again.

const DOCUMENTS_SHOWN = 5;
const filing = data.filing;
const unfiledGroups = filing?.unfiled.flatMap(group => [group, ...group.children]) ?? [];
const proposals = new Map(unfiledGroups.filter(group => group.name).map(group => [group.name, group]));

const isProposal = source => typeof source === "string";

function documentsFrom(source) {
  return isProposal(source) ? { typical: proposals.get(source)?.documents.slice(0, DOCUMENTS_SHOWN) } : filing?.topics[source];
}

// Returns the shown documents of a topic itself, of one kind: "typical" or "doubtful".
function shownDocuments(node, kind) {
  const all = node.sources.flatMap(source => documentsFrom(source)?.[kind] ?? []);
  const found = [...new Map(all.map(entry => [entry.row, entry])).values()];
  return kind === "doubtful" ? found.sort((a, b) => a.confidence - b.confidence) : found;
}

const ownDocuments = node => [...shownDocuments(node, "typical"), ...shownDocuments(node, "doubtful")];

const counts = {
  own: new Map(),      // By topic.
  total: new Map(),    // By topic, with those below it. A document counts once.
  holders: new Map(),  // By source, the topic that has its documents now.
  nowhere: 0,
  orphaned: 0,         // The documents whose topics were all rejected.

  update() {
    if (!filing) return;
    this.holders = new Map(tree.topics().flatMap(node => node.sources.map(source => [source, node])));
    Object.assign(this, { own: new Map(), total: new Map(), nowhere: 0, orphaned: 0 });
    for (const [keys, count] of filing.counts) if (!this.add(keys, count)) this.orphaned += count;
    for (const { name, count, children } of unfiledGroups) {
      const own = children.reduce((rest, child) => rest - child.count, count);
      if (!this.add([name], own)) this.nowhere += own;
    }
  },

  // Counts documents that have these sources. Returns whether any topic holds them.
  add(sources, count) {
    const nodes = distinct(sources.map(source => this.holders.get(source)).filter(Boolean));
    const raise = (map, node) => map.set(node, (map.get(node) ?? 0) + count);
    for (const node of nodes) raise(this.own, node);
    for (const node of distinct(nodes.flatMap(node => [...ancestors(node), node]))) raise(this.total, node);
    return nodes.length > 0;
  },
};
