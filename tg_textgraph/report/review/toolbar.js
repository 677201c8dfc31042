// Draws the header's counts, the toolbar, and the queue of topics to review.

const QUEUE_SHOWN = 6;

function say(text, isAlarm = false) {
  Object.assign(byId("message"), { textContent: text, className: classes({ alarm: isAlarm }) });
}

function drawSummary() {
  const topics = tree.topics();
  const open = topics.filter(node => !node.seed).length;
  const added = topics.filter(isNew).length;
  const link = (id, text) => element("a", { href: `#${id}`, onclick: () => { byId(id).open = true; } }, text);
  fill(
    byId("summary"),
    counted(topics.length, "topic"),
    open ? `: ${number(topics.length - open)} given or accepted, in bold, and ${number(open)} undecided. ` : ", all given or accepted. ",
    added && `${number(added)} new in this run. `,
    tree.rejected.length && [link("rejected", `${counted(tree.rejected.length, "name")} rejected`), ". "],
    filing && [
      `Of ${counted(filing.total, "document")}, `,
      filing.unfiled.length ? link("unfiled", `${number(counts.nowhere)} fit nowhere`) : "0 fit nowhere",
      counts.orphaned && `, and ${number(counts.orphaned)} lost their topic`,
      ". A topic's count includes those below it. ",
      review.edits().length && "Documents follow their topics here; run assign again to file them anew. ",
    ],
  );
}

function drawActions() {
  const node = view.selected;
  byId("selected").textContent = node?.name ?? "No topic is selected";
  for (const id of ["reject", "rename", "move", "merge"]) byId(id).disabled = !node;
  byId("accept").disabled = !node || node.seed;
  byId("acceptBranch").disabled = !node?.children.length || branchOf(node).every(topic => topic.seed);
}

function drawToolbar() {
  const count = review.edits().length;
  const state = review.isDownloaded() ? "downloaded" : "not yet downloaded";
  const warning = review.isStored ? "" : ". This browser cannot keep them over a reload";
  byId("edits").textContent = count || !review.isDownloaded() ? `${counted(count, "edit")}, ${state}${warning}` : "";
  byId("edits").className = review.isStored ? "note" : "alarm";
  byId("undo").disabled = !review.steps.length;
  byId("redo").disabled = !review.undone.length;
  byId("reset").hidden = !count;
  byId("next").disabled = tree.topics().every(node => node.seed);
  byId("found").textContent = search.pattern ? `${found()} found` : "";
}

function found() {
  const topics = counted(search.matches.size, "topic");
  if (!filing) return topics;
  const shown = [...[...search.matches].flatMap(ownDocuments), ...filing.unfiled.flatMap(group => group.documents)];
  const rows = distinct(shown.filter(entry => search.findsDocument(entry)).map(entry => entry.row));
  return `${topics} and ${counted(rows.length, "document")}`;
}

function drawQueue() {
  const open = queue();
  const skipped = skippedTopics();
  const buttons = nodes => nodes.slice(0, QUEUE_SHOWN).map(node => selectingButton(node, "", `${node.name} ${node.score?.toFixed(2) ?? ""}`));
  const order = open.some(isNew) ? "the new and least certain first" : "least certain first";
  const also = skipped.length ? ` and ${number(skipped.length)} skipped` : "";
  if (open.length) fill(byId("queue"), `${number(open.length)} to review${also}, ${order}:`, buttons(open));
  else fill(byId("queue"), skipped.length && [`Nothing is left but the ${number(skipped.length)} that you skipped:`, buttons(skipped)]);
}

new ResizeObserver(() => {
  document.documentElement.style.setProperty("--toolbar-height", `${byId("toolbar").offsetHeight}px`);
}).observe(byId("toolbar"));
