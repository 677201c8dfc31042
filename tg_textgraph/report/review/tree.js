// The JSON form of the Python class Taxonomy, with links that make it quick to edit.

// Returns a node and all below it, parents first.
function branchOf(node, found = []) {
  found.push(node);
  for (const child of node.children) branchOf(child, found);
  return found;
}

// Returns the topics above a node, from the first layer down.
const ancestors = node => node.parent?.parent ? [...ancestors(node.parent), node.parent] : [];
const pathOf = node => node.parent ? [...ancestors(node), node].map(topic => topic.name) : [];
const placeOf = node => pathOf(node).join(" > ") || node.name;
const namesOf = node => [node.name, ...node.aliases];

// Each node has three fields that are not saved: its `key`, its `parent`, and in `sources` the keys
// of the topics and the names of the proposed branches whose documents it holds.
class Tree {
  constructor(stored) {
    Object.assign(this, structuredClone(stored));
    this.nodes = [];
    this.skipped = new Set();
    this.register(this.root, null);
    for (const branch of this.rejected_branches) this.register(branch.node, null);
  }

  register(node, parent) {
    Object.assign(node, { key: this.nodes.length, parent, sources: [this.nodes.length] });
    this.nodes.push(node);
    for (const child of node.children) this.register(child, node);
    return node;
  }

  topics() {
    return branchOf(this.root).slice(1);
  }

  has(node) {
    return node === this.root || Boolean(node?.parent) && this.has(node.parent);
  }

  // Returns the node that the user named: by its path, or by the end of that.
  find(place) {
    if (place === this.root.name) return this.root;
    if (!nameKey(place)) throw new Refusal("Name a topic.");
    const wanted = pathKey(place);
    const topics = this.topics();
    let found = topics.filter(node => pathKey(placeOf(node)) === wanted);
    if (!found.length) found = topics.filter(node => pathKey(placeOf(node)).endsWith(`>${wanted}`));
    if (!found.length && wanted === pathKey(this.root.name)) return this.root;
    if (!found.length) throw new Refusal(`No topic is called “${place}”.`);
    if (found.length > 1) throw new Refusal(`Several topics have that name. Give the whole path, such as “${placeOf(found[0])}”.`);
    return found[0];
  }

  // Returns the node that had this path before any edits, or else its nearest ancestor.
  nearest(path) {
    if (!path.length) return this.root;
    const topics = this.topics();
    return topics.find(node => pathKey(placeOf(node)) === pathKey(path.join(">")))
      ?? topics.find(node => namesOf(node).map(nameKey).includes(nameKey(path.at(-1))))
      ?? this.nearest(path.slice(0, -1));
  }

  serialize() {
    const { nodes, skipped, ...stored } = this;
    return JSON.stringify(stored, (field, value) => ["key", "parent", "sources"].includes(field) ? undefined : value, 1);
  }
}
