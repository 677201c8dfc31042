// The editing methods of the Python class Taxonomy.
// Each returns what it `said` and the `node` to show, or throws a Refusal before it changes anything.

const otherNames = (name, names) => distinct(names).filter(other => nameKey(other) !== nameKey(name));
const branchNames = node => branchOf(node).flatMap(namesOf);
const branchKeys = branches => new Set(branches.flatMap(branch => branchNames(branch.node)).map(nameKey));
const height = node => 1 + node.children.reduce((most, child) => Math.max(most, height(child)), 0);
const twinOf = (parent, node, name) => parent.children.find(child => child !== node && areOneTerm(child.name, name));
const vouchFor = node => Object.assign(node, { seed: true, score: null });
const under = parent => parent.parent ? `under “${parent.name}”` : "in the first layer";

function checkFree(parent, node, name) {
  const twin = twinOf(parent, node, name);
  if (twin) throw new Refusal(`“${twin.name}” is ${under(parent)} already, and a run would take the two for one. Merge them, or choose another name.`);
}

function checkOutside(target, node) {
  if (branchOf(node).includes(target)) throw new Refusal("That is the topic itself, or lies below it.");
}

function checkDepth(parent, levels) {
  if (pathOf(parent).length + levels > data.maxDepth) throw new Refusal(`A tree may have at most ${data.maxDepth} levels.`);
}

function detach(node) {
  node.parent.children = node.parent.children.filter(child => child !== node);
  node.parent = null;
}

// Gives the parent a child, or merges that into the child of the same name. Returns the one that stays.
function adopt(parent, child) {
  const twin = twinOf(parent, child, child.name);
  child.parent = twin ? null : parent;
  if (twin) absorb(twin, child); else parent.children.push(child);
  return twin ?? child;
}

function absorb(target, node) {
  target.aliases = otherNames(target.name, [...target.aliases, ...namesOf(node)]);
  target.terms = distinct([...target.terms, ...node.terms]);
  target.description ||= node.description;
  target.sources.push(...node.sources);
  for (const child of node.children) adopt(target, child);
}

// The `proposal` is the name of the proposed branch whose documents the topic is to hold.
function addTopic(tree, parent, { name, terms }, proposal) {
  const fields = { name, seed: true, score: null, terms: [...terms], evidence: [], children: [], description: "", aliases: [] };
  const node = adopt(parent, tree.register(fields, parent));
  node.sources = proposal ? [proposal] : [];
  return node;
}

const described = (node, size = branchOf(node).length) => `“${node.name}”${size > 1 ? " and its branch" : ""} (${counted(size, "topic")})`;

const edits = {
  add(tree, { target, name, terms = [], proposal, children = [] }) {
    checkName(name);
    checkFree(target, null, name);
    checkDepth(target, children.length ? 2 : 1);
    const node = addTopic(tree, target, { name, terms }, proposal);
    for (const child of children) addTopic(tree, node, child, child.name);
    return { node, said: `Added ${described(node)} ${under(target)}.` };
  },

  accept(tree, { node }) {
    vouchFor(node);
    return { node, said: `Accepted ${described(node, 1)}.` };
  },

  acceptBranch(tree, { node }) {
    const open = branchOf(node).filter(topic => !topic.seed);
    open.forEach(vouchFor);
    return { node, said: `Accepted ${counted(open.length, "topic")} in the branch of “${node.name}”.` };
  },

  reject(tree, { node }) {
    const path = pathOf(node.parent);
    if (!path.length && node.parent.children.length === 1) throw new Refusal("A run needs at least one topic. Add another first.");
    detach(node);
    tree.rejected = distinct([...tree.rejected, ...branchNames(node)]);
    tree.rejected_branches.push({ under: path, node });
    return { said: `Rejected ${described(node)}.` };
  },

  restore(tree, { name }) {
    const isNamed = branch => nameKey(branch.node.name) === nameKey(name);
    const returning = tree.rejected_branches.filter(isNamed);
    const staying = tree.rejected_branches.filter(branch => !isNamed(branch));
    for (const branch of returning) checkDepth(tree.nearest(branch.under), height(branch.node));
    const held = branchKeys(staying);
    const freed = new Set([nameKey(name), ...[...branchKeys(returning)].filter(key => !held.has(key))]);
    tree.rejected = tree.rejected.filter(other => !freed.has(nameKey(other)));
    tree.rejected_branches = staying;
    if (!returning.length) return { said: `The next run may add “${name}” again (1 name).` };
    const size = returning.flatMap(branch => branchOf(branch.node)).length;
    const [node] = returning.map(branch => adopt(tree.nearest(branch.under), branch.node));
    return { node, said: `Put ${described(node, size)} back ${under(node.parent)}.` };
  },

  rename(tree, { node, name }) {
    checkName(name);
    checkFree(node.parent, node, name);
    const said = `Renamed ${described(node, 1)} to “${name}”. The old name is an alias.`;
    Object.assign(vouchFor(node), { name, aliases: otherNames(name, [...node.aliases, node.name]) });
    return { node, said };
  },

  move(tree, { node, target }) {
    checkOutside(target, node);
    checkFree(target, node, node.name);
    checkDepth(target, height(node));
    detach(node);
    adopt(target, vouchFor(node));
    return { node, said: `Put ${described(node)} ${under(target)}.` };
  },

  merge(tree, { node, target }) {
    if (target === tree.root) throw new Refusal("The root is no topic. To lift a topic there, move it.");
    checkOutside(target, node);
    checkDepth(target, height(node) - 1);
    const said = `Merged ${described(node)} into “${target.name}”.`;
    detach(node);
    absorb(vouchFor(target), node);
    return { node: target, said };
  },

  // Skipping changes nothing in the file.
  skip(tree, { node }) {
    tree.skipped.add(node);
    return { node, said: `Skipped ${described(node, 1)}. It stays in the tree, undecided.` };
  },
};
