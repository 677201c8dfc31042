// The editing methods of the Python class Taxonomy, applied to its JSON form.
// An edit that is refused throws an error before it changes anything.
const nameKey = name => name.normalize("NFKC").toLowerCase().replaceAll("_", " ").trim().replace(/\s+/g, " ");
const pathKey = path => path.split(">").map(nameKey).join(">");
const distinct = names => [...new Set(names)];

function* walk(parent, above = []) {
  for (const node of parent.children) {
    const path = [...above, node.name];
    yield { node, parent, path };
    yield* walk(node, path);
  }
}

function findTopic(tree, place) {
  const all = [...walk(tree.root)], wanted = pathKey(place), keyOf = entry => pathKey(entry.path.join(">"));
  let found = all.filter(entry => keyOf(entry) === wanted);
  if (!found.length) found = all.filter(entry => keyOf(entry).endsWith(">" + wanted));
  if (found.length !== 1) throw Error(found.length ? "Several topics have that name. Give the whole path." : "No topic has that name.");
  return found[0].node;
}

const parentOf = (tree, node) => [...walk(tree.root)].find(entry => entry.node === node).parent;
const otherNames = (name, names) => distinct(names).filter(other => nameKey(other) !== nameKey(name));
const childCalled = (parent, name) => parent.children.find(child => nameKey(child.name) === nameKey(name));

function detach(tree, node) {
  const parent = parentOf(tree, node);
  parent.children = parent.children.filter(child => child !== node);
}

function checkFree(parent, node, name) {
  if ((childCalled(parent, name) ?? node) !== node) throw Error("A topic of that name is there already. Merge the two.");
}

function checkOutside(target, node) {
  if (target === node || [...walk(node)].some(entry => entry.node === target)) throw Error("That is the topic itself, or lies below it.");
}

function absorb(target, node) {
  target.aliases = otherNames(target.name, [...target.aliases, node.name, ...node.aliases]);
  target.terms = distinct([...target.terms, ...node.terms]);
  target.description ||= node.description;
  for (const child of node.children) {
    const twin = childCalled(target, child.name);
    if (twin) absorb(twin, child); else target.children.push(child);
  }
}

const edits = {
  accept(tree, node) {
    Object.assign(node, { seed: true, score: null });
  },
  reject(tree, node) {
    detach(tree, node);
    tree.rejected = distinct([...tree.rejected, node.name, ...node.aliases]);
  },
  rename(tree, node, name) {
    if (!nameKey(name)) throw Error("A topic needs a name.");
    checkFree(parentOf(tree, node), node, name);
    Object.assign(node, { name, aliases: otherNames(name, [...node.aliases, node.name]) });
    edits.accept(tree, node);
  },
  move(tree, node, place) {
    const target = place === tree.root.name ? tree.root : findTopic(tree, place);
    checkOutside(target, node);
    checkFree(target, node, node.name);
    detach(tree, node);
    target.children.push(node);
    edits.accept(tree, node);
  },
  merge(tree, node, place) {
    const target = findTopic(tree, place);
    checkOutside(target, node);
    detach(tree, node);
    absorb(target, node);
    edits.accept(tree, target);
    return target;
  },
  add(tree, node) {
    checkFree(tree.root, node, node.name);
    tree.root.children.push(node);
  },
};
