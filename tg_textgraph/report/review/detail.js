// Draws what is known of the selected topic.

const paragraph = (...text) => element("p", { className: "note" }, text);
const section = (title, items) => items.length && [element("h3", {}, title), items];

function drawDetail() {
  const node = view.selected;
  byId("detail").scrollTop = 0;
  if (!node) return fill(byId("detail"), paragraph("No topic is selected."));
  const standing = node.seed ? "Given or accepted." : `${isNew(node) ? "New in this run" : "Added"}, with the score ${node.score}.`;
  fill(
    byId("detail"),
    element("h2", {}, node.name),
    paragraph(node.parent.parent && `Under ${placeOf(node.parent)}. `, standing),
    node.description && element("p", {}, node.description),
    section("Aliases", chips(node.aliases)),
    section("Terms", chips(node.terms)),
    filing && documentsOf(node),
    section("Evidence", node.evidence.map(evidenceQuote)),
  );
}

function chips(names) {
  const items = names.map(name => element("li", { className: classes({ match: search.finds(name) }) }, name));
  return items.length ? [element("ul", { className: "terms" }, items)] : [];
}

function documentsOf(node) {
  const own = counts.own.get(node) ?? 0;
  const total = counts.total.get(node) ?? 0;
  const below = total > own ? typicalBelow(node) : [];
  const listed = (title, kind, entries, count) =>
    section(`${title}: ${entries.length} of ${number(count)}`, entries.map(entry => documentQuote(entry, kind)));
  const parts = node.children.length && `: ${number(own)} of its own, and ${number(total - own)} in its subtopics`;
  const hasProposal = branchOf(node).some(topic => topic.sources.some(isProposal));
  const hasMore = total > ownDocuments(node).length + below.length;
  const rest = `The rest are in assignments.csv${hasProposal ? ", and those of a proposed branch in missing.csv" : ""}.`;
  return [
    element("p", { id: "count" }, element("b", {}, counted(total, "document")), parts, ". ", hasMore && `A few are shown. ${rest}`),
    listed(parts ? "Its own, typical" : "Typical", "typical", shownDocuments(node, "typical"), own),
    listed(parts ? "Its own, doubtful" : "Doubtful", "doubtful", shownDocuments(node, "doubtful"), own),
    listed("In its subtopics", "below", below, total - own),
  ];
}

// Returns typical documents of the topics below, taking one from each in turn.
function typicalBelow(node) {
  const ranked = branchOf(node).slice(1).flatMap(topic => shownDocuments(topic, "typical").map((entry, rank) => ({ entry, rank })));
  const seen = new Set(ownDocuments(node).map(entry => entry.row));
  const entries = ranked.sort((a, b) => a.rank - b.rank).map(({ entry }) => entry);
  return entries.filter(entry => !seen.has(entry.row) && seen.add(entry.row)).slice(0, DOCUMENTS_SHOWN);
}

function documentQuote(entry, kind) {
  const source = [
    `Document ${entry.id}`,
    entry.label && `, under ${entry.label} at ${Math.floor(100 * entry.confidence)}%`,
    entry.terms?.length && `, for: ${entry.terms.join(", ")}`,
  ];
  const className = classes({ [kind]: true, match: search.findsDocument(entry) });
  return element("blockquote", { className }, entry.text, element("cite", {}, source));
}

function evidenceQuote({ text, document, spans }) {
  const letters = [...text];  // Spans count code points.
  const parts = [];
  let position = 0;
  for (const [start, stop] of spans) {
    parts.push(letters.slice(position, start).join(""), element("mark", {}, letters.slice(start, stop).join("")));
    position = stop;
  }
  return element("blockquote", {}, parts, letters.slice(position).join(""), element("cite", {}, `Document ${document}`));
}
