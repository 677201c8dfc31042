// Draws the two lists of what is outside the tree: rejected names, and documents that fit nowhere.

function drawRejected() {
  const keys = new Set(tree.rejected.map(nameKey));
  const branches = tree.rejected_branches.filter(branch => keys.has(nameKey(branch.node.name))).reverse();
  const inBranches = branchKeys(branches);
  const entries = [
    ...branches.map(({ node, under }) => ({ name: node.name, under, below: branchOf(node).slice(1).map(topic => topic.name) })),
    ...tree.rejected.filter(name => !inBranches.has(nameKey(name))).map(name => ({ name, under: [], below: [] })),
  ];
  const shown = entries.filter(({ name, below }) => !search.pattern || [name, ...below].some(text => search.finds(text)));
  const list = byId("rejected");
  list.hidden = !shown.length;
  list.querySelector("summary").textContent = `Rejected, and kept out of later runs: ${counted(tree.rejected.length, "name")}`;
  fill(list.querySelector("ul"), shown.map(rejectedItem));
  if (search.pattern) list.open = true;
}

function rejectedItem({ name, under, below }) {
  const onclick = oncePerClick(() => attempt({ action: "restore", name }));
  const note = [under.length && ` under ${under.join(" > ")}`, below.length && ` with ${below.join(", ")}`];
  return element("li", {},
    element("button", { ariaLabel: `Take back ${name}`, onclick }, "Take back"),
    element("span", {}, name, element("span", { className: "note" }, note)));
}

const openGroups = new Set(filing?.unfiled.slice(0, 1));

function drawUnfiled() {
  const groups = filing?.unfiled.map(unfiledGroup).filter(Boolean) ?? [];
  byId("unfiled").hidden = !groups.length;
  fill(byId("unfiled"), element("h2", {}, `Fit nowhere: ${counted(counts.nowhere, "document")}`), groups);
}

function unfiledGroup(group) {
  const isNamed = !search.pattern || [group.name, ...group.terms].some(text => search.finds(text));
  const shown = group.documents.filter(entry => isNamed || search.findsDocument(entry));
  if (!shown.length) return null;
  const holder = counts.holders.get(group.name);
  const offer = holder
    ? element("span", { className: "badge" }, `now in ${placeOf(holder)}`)
    : element("button", { onclick: () => askToAdd(tree.root, group) }, "Add as a topic");
  const rest = group.name ? "missing.csv" : "assignments.csv, with no label";
  const ontoggle = ({ target }) => search.pattern || (target.open ? openGroups.add(group) : openGroups.delete(group));
  return element("details", { open: Boolean(search.pattern) || openGroups.has(group), ontoggle },
    element("summary", {},
      group.name ? element("b", {}, group.name) : "In no group", `: ${number(group.count)} `,
      element("span", { className: "note" }, group.terms.join(", ")), " ", group.name && offer),
    group.children.length > 0 && paragraph(`Its subtopics: ${group.children.map(child => `${child.name} (${number(child.count)})`).join(", ")}.`),
    paragraph(`${shown.length} of ${number(group.count)}.`, shown.length < group.count && ` The rest are in ${rest}.`),
    shown.map(entry => documentQuote(entry, "unfiled")));
}
