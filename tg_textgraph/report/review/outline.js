// Draws the tree. Only the unfolded topics get rows, so a tree of thousands stays quick.

const nav = document.querySelector("nav");
const rowOf = node => nav.querySelector(`[data-key="${node?.key}"]`);

function drawOutline() {
  fill(nav, listOf(tree.root));
  markSelected();
}

function listOf(parent) {
  const item = node => element("li", {}, row(node), view.unfolded.has(node.key) && node.children.length && listOf(node));
  return element("ul", {}, parent.children.filter(node => search.shows(node)).map(item));
}

function row(node) {
  const name = selectingButton(node, classes({ name: true, seed: node.seed, match: search.matches.has(node) }), node.name);
  name.dataset.key = node.key;
  return element("div", { className: "row" }, foldButton(node), name, badges(node), figure(node));
}

// The selection follows the focus, so a key never acts on another topic than the one that Tab reached.
function selectingButton(node, className, text) {
  const choose = () => showTopic(node);
  return element("button", { className, onclick: choose, onfocus: choose }, text);
}

function foldButton(node) {
  if (!node.children.length) return element("span", { className: "fold" });
  const isOpen = view.unfolded.has(node.key);
  const onclick = () => setFolded([node], isOpen);
  return element("button", { className: "fold", tabIndex: -1, ariaLabel: `Subtopics of ${node.name}`, ariaExpanded: String(isOpen), onclick });
}

function badges(node) {
  const badge = (className, text) => element("span", { className: `badge ${className}` }, text);
  const hidden = NEW_KEYS.size && !view.unfolded.has(node.key) ? branchOf(node).slice(1).filter(isNew).length : 0;
  return [
    isNew(node) && badge("new", "new"),
    hidden && badge("new", `${number(hidden)} new below`),
    !node.seed && tree.skipped.has(node) && badge("skipped", "skipped"),
  ];
}

function figure(node) {
  if (!filing) return element("span", { className: "score" }, node.score?.toFixed(2));
  const own = node.children.length && counts.own.get(node);
  return [
    own && element("span", { className: "badge own" }, `${number(own)} own`),
    element("span", { className: "score count" }, number(counts.total.get(node) ?? 0)),
  ];
}

function markSelected() {
  nav.querySelector("[aria-current]")?.removeAttribute("aria-current");
  rowOf(view.selected)?.setAttribute("aria-current", "true");
}
