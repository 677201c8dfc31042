// Draws the tree, and turns clicks and key presses into edits. A node's `key` is not saved.
const byId = id => document.getElementById(id);
const data = JSON.parse(byId("data").textContent), dialog = document.querySelector("dialog");
const undoable = [], unfolded = new Set(), QUEUE_SHOWN = 8;
let tree = data.taxonomy, entries = new Map(), selected, keys = 0;
for (const { node } of walk(tree.root)) node.key = keys++;
const serialize = () => JSON.stringify(tree, (name, value) => name === "key" ? undefined : value, 1);
let saved = serialize();

// Strings become text nodes, so a user's text is never read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child) made.append(child);
  return made;
}

const index = () => entries = new Map([...walk(tree.root)].map(entry => [entry.node.key, entry]));
const plain = text => nameKey(text).replaceAll("-", " ");
const count = node => data.documents?.[node.key]?.count.toLocaleString("en");
const pending = () => [...entries.values()].map(entry => entry.node).filter(node => !node.seed).sort((a, b) => (a.score ?? 0) - (b.score ?? 0));

function drawTree() {
  const query = plain(byId("search").value);
  let matches = 0;
  // Returns the node's list item, and whether it contains a match of the search.
  // The subtopics of a matching node can be opened even if they do not match.
  function item(node, belowMatch) {
    const match = Boolean(query) && [node.name, ...node.aliases, ...node.terms].some(text => plain(text).includes(query));
    const below = node.children.map(child => item(child, belowMatch || match)), holds = below.some(([, found]) => found);
    const expanded = unfolded.has(node.key) || holds;
    const name = element("button", { className: `name${node.seed ? " seed" : ""}${match ? " match" : ""}`, onclick: () => select(node) }, node.name);
    name.dataset.key = node.key;
    if (node.key === selected) name.setAttribute("aria-current", "true");
    const fold = below.length
      ? element("button", { className: "fold", ariaLabel: `Subtopics of ${node.name}`, ariaExpanded: String(expanded), onclick: () => setOpen(node, !expanded) })
      : element("span", { className: "fold" });
    const score = count(node) ? element("span", { className: "score count" }, count(node)) : element("span", { className: "score" }, node.score?.toFixed(2));
    const list = below.length && element("ul", { hidden: !expanded }, below.map(([drawn]) => drawn));
    matches += match;
    return [element("li", { hidden: Boolean(query) && !(match || holds || belowMatch) }, element("div", { className: "row" }, fold, name, score), list), match || holds];
  }
  const nav = document.querySelector("nav"), hadFocus = nav.contains(document.activeElement);
  nav.replaceChildren(element("ul", {}, tree.root.children.map(node => item(node, false)[0])));
  if (hadFocus) nav.querySelector("[aria-current]")?.focus({ preventScroll: true });
  byId("found").textContent = query ? `${matches} found` : "";
}

function quote({ text, document, spans }) {
  const letters = [...text], parts = [];  // Spans count code points.
  let position = 0;
  for (const [start, stop] of spans) {
    parts.push(letters.slice(position, start).join(""), element("mark", {}, letters.slice(start, stop).join("")));
    position = stop;
  }
  return element("blockquote", {}, parts, letters.slice(position).join(""), element("cite", {}, `Document ${document}`));
}

function drawDetail() {
  const { node, path } = entries.get(selected) ?? {};
  if (!node) return byId("detail").replaceChildren();
  const section = (title, items) => items.length ? [element("h3", {}, title), ...items] : [];
  const chips = names => names.length ? [element("ul", { className: "terms" }, names.map(name => element("li", {}, name)))] : [];
  const typical = (data.documents?.[node.key]?.typical ?? []).map(([start, note]) => element("blockquote", { className: "typical" }, start, element("cite", {}, note)));
  byId("detail").replaceChildren(
    element("h2", {}, node.name),
    element("div", { className: "note" }, path.length > 1 && `Under ${path.slice(0, -1).join(" > ")}. `, node.seed ? "Given or accepted." : `Added with the score ${node.score}.`),
    element("p", {}, node.description),
    ...section("Aliases", chips(node.aliases)),
    ...section(`${count(node)} documents`, typical),
    ...section("Terms", chips(node.terms)),
    ...section("Evidence", node.evidence.map(quote)),
  );
}

function draw() {
  index();
  const queue = pending();
  if (!entries.has(selected)) selected = (queue[0] ?? tree.root.children[0])?.key;
  const buttons = queue.slice(0, QUEUE_SHOWN).map(node => element("button", { onclick: () => reveal(node) }, `${node.name} ${node.score?.toFixed(2) ?? ""}`));
  byId("queue").replaceChildren(...queue.length ? [`${queue.length} to review, least certain first:`, ...buttons] : []);
  byId("undo").disabled = !undoable.length;
  byId("edits").textContent = serialize() === saved ? "" : "Edits not yet downloaded";
  drawTree();
  drawDetail();
}

function select(node) {
  selected = node?.key;
  draw();
}

function setOpen(node, wanted) {
  if (wanted) unfolded.add(node.key); else unfolded.delete(node.key);
  drawTree();
}

function reveal(node) {
  index();
  for (let entry = entries.get(node?.key); entry; entry = entries.get(entry.parent.key)) unfolded.add(entry.parent.key);
  select(node);
  document.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
}

function edit(action, node, answer) {
  const before = { tree: structuredClone(tree), selected };
  const result = edits[action](tree, node, answer) ?? node;
  undoable.push(before);
  index();
  reveal((["accept", "reject"].includes(action) && pending()[0]) || result);
}

function ask(action, question, node) {
  const paths = [...entries.values()].map(entry => entry.path.join(" > "));
  byId("paths").replaceChildren(element("span", {}, (action === "move" ? [tree.root.name, ...paths] : paths).map(value => element("option", { value }))));
  byId("answer").setAttribute("list", action === "rename" ? "" : "paths");
  byId("answer").value = action === "rename" ? node.name : "";
  byId("question").textContent = question;
  byId("problem").textContent = "";
  dialog.querySelector("form").onsubmit = event => {
    event.preventDefault();
    try {
      edit(action, node, byId("answer").value.trim());
      dialog.close();
    } catch (error) {
      byId("problem").textContent = error.message;
    }
  };
  dialog.showModal();
  byId("answer").select();
}

function step(by) {
  const shown = [...document.querySelectorAll("nav .name")].filter(name => name.offsetParent);
  const next = shown[shown.findIndex(name => Number(name.dataset.key) === selected) + by];
  if (next) reveal(entries.get(Number(next.dataset.key)).node);
}

const onSelected = act => () => entries.has(selected) && act(entries.get(selected).node);
const commands = {
  accept: onSelected(node => edit("accept", node)),
  reject: onSelected(node => edit("reject", node)),
  rename: onSelected(node => ask("rename", `A new name for ${node.name}`, node)),
  move: onSelected(node => ask("move", `Move ${node.name} under`, node)),
  merge: onSelected(node => ask("merge", `Merge ${node.name} into`, node)),
  next: onSelected(node => {
    const queue = pending();
    if (queue.length) reveal(queue[(queue.indexOf(node) + 1) % queue.length]);
  }),
  undo() {
    if (!undoable.length) return;
    ({ tree, selected } = undoable.pop());
    draw();
  },
  download() {
    const href = URL.createObjectURL(new Blob([saved = serialize()], { type: "application/json" }));
    element("a", { href, download: "taxonomy.json" }).click();
    draw();
  },
  expand() {
    for (const key of entries.keys()) unfolded.add(key);
    drawTree();
  },
  collapse() {
    unfolded.clear();
    drawTree();
  },
  cancel: () => dialog.close(),
};
const shortcuts = {
  ArrowDown: () => step(1),
  ArrowUp: () => step(-1),
  ArrowRight: onSelected(node => setOpen(node, true)),
  ArrowLeft: onSelected(node => setOpen(node, false)),
};
for (const [id, command] of Object.entries(commands)) {
  byId(id).onclick = command;
  shortcuts[byId(id).getAttribute("aria-keyshortcuts")] = command;
}
for (const button of document.querySelectorAll("[data-branch]")) button.onclick = () => {
  const node = { ...structuredClone(data.branches[button.dataset.branch]), key: keys++ };
  if (!childCalled(tree.root, node.name)) edit("add", node);
};
document.onkeydown = event => {
  const modified = event.ctrlKey || event.metaKey || event.altKey;
  const command = modified ? event.key === "z" && commands.undo : shortcuts[event.key];
  if (!command || dialog.open || event.target === byId("search")) return;
  event.preventDefault();
  command();
};
byId("search").oninput = () => commands.collapse();
window.addEventListener("beforeunload", event => {
  if (serialize() !== saved) event.preventDefault();
});
unfolded.add(0);
draw();
