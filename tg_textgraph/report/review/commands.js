// Turns clicks and keys into edits, and draws the page again.

function draw() {
  const hadFocus = document.activeElement.matches("nav *, #queue *");
  counts.update();
  drawSummary();
  drawToolbar();
  drawQueue();
  drawOutline();
  drawRejected();
  drawUnfiled();
  drawActions();
  drawDetail();
  if (hadFocus) focusSelected();
}

const focusSelected = () => rowOf(view.selected)?.focus({ preventScroll: true });
const scrollToSelected = () => rowOf(view.selected)?.scrollIntoView({ block: "nearest" });

// Selects a topic. If it has a row already, that row stays, since a click on it may be under way.
function showTopic(node) {
  if (node === view.selected) return;
  const hasRow = rowOf(node);
  view.select(node);
  if (hasRow) markSelected(); else draw();
  drawActions();
  drawDetail();
  scrollToSelected();
}

function setFolded(nodes, folded) {
  if (folded) view.fold(nodes); else view.unfold(nodes);
  draw();
}

// Shows the tree after a change to it, with this topic selected.
function showChange(said, node) {
  search.update();
  view.select(node);
  say(said);
  draw();
  scrollToSelected();
}

// Makes an edit, or throws its Refusal. After a decision, the next topic to review is selected.
function act(step) {
  const before = view.selected;
  const beside = before && neighbours(before);
  const { node, said } = review.do(step);
  search.update();
  const isDecision = ["accept", "acceptBranch", "reject", "skip"].includes(step.action);
  const staying = [before, ...beside ?? []].find(topic => tree.has(topic) && search.keeps(topic));
  showChange(said, (isDecision && nextToReview()) || node || staying);
}

function neighbours(node) {
  const siblings = node.parent.children;
  const position = siblings.indexOf(node);
  return [siblings[position + 1], siblings[position - 1], node.parent];
}

function attempt(step) {
  try {
    act(step);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    say(error.message, true);
  }
}

function stepBy(offset) {
  const rows = view.rows();
  const next = rows[rows.indexOf(view.selected) + offset];
  if (next) showTopic(next);
  focusSelected();
}

// Each has a button of the same id, and works only while that is enabled.
const commands = {
  accept: node => attempt({ action: "accept", key: node.key }),
  acceptBranch: node => attempt({ action: "acceptBranch", key: node.key }),
  reject: node => attempt({ action: "reject", key: node.key }),
  rename: node => ask(`Rename “${node.name}”`, { action: "rename", key: node.key }, { name: node.name }),
  move: node => ask(`Move “${node.name}”`, { action: "move", key: node.key }, { place: "", relation: parentQuestion() }),
  merge: node => ask(`Merge “${node.name}”`, { action: "merge", key: node.key }, { place: "", relation: "Into" }),
  add: node => askToAdd(node ?? tree.root),
  reset: () => attempt({ action: "reset", count: review.edits().length }),
  expand: () => setFolded(tree.topics(), false),
  collapse: () => setFolded(tree.topics(), true),

  // The skipped topics come round again only when nothing else is left.
  next(node) {
    if (node && !node.seed && !tree.skipped.has(node)) return attempt({ action: "skip", key: node.key });
    const skipped = skippedTopics();
    showTopic(nextToReview() ?? queue()[0] ?? skipped[(skipped.indexOf(node) + 1) % skipped.length]);
    focusSelected();
  },

  undo() {
    const step = review.undo();
    showChange(`Undone: ${step.said}`, tree.nodes[step.key ?? step.targetKey ?? view.selectedKey]);
  },

  redo() {
    const { said, node } = review.redo();
    showChange(said, node);
  },

  download() {
    const href = URL.createObjectURL(new Blob([tree.serialize()], { type: "application/json" }));
    element("a", { href, download: "taxonomy.json" }).click();
    review.noteDownload();
    drawToolbar();
    const flag = filing ? "assign --taxonomy" : "taxonomy --seeds";
    say(`Sent ${counted(tree.topics().length, "topic")} to your downloads, for “${flag}”. If no file arrived, download again.`);
  },
};

const shortcuts = {
  ArrowDown: () => stepBy(1),
  ArrowUp: () => stepBy(-1),
  ArrowRight: () => view.selected && setFolded([view.selected], false),
  ArrowLeft: () => view.selected && setFolded([view.selected], true),
  "/": () => byId("search").select(),
};

for (const [id, command] of Object.entries(commands)) {
  const button = byId(id);
  const run = () => button.disabled || command(view.selected);
  button.onclick = ["undo", "redo"].includes(id) ? run : oncePerClick(run);
  shortcuts[button.getAttribute("aria-keyshortcuts")] = run;
}

document.onkeydown = event => {
  if (dialog.open) return;
  const isInSearch = event.target === byId("search");
  if (isInSearch && ["Enter", "ArrowDown"].includes(event.key)) {
    event.preventDefault();
    return focusSelected();
  }
  // A key that is held down must not decide one topic after another.
  if (event.repeat && event.key === "Enter") return event.preventDefault();
  const key = event.ctrlKey || event.metaKey ? { z: "u", Z: "y", y: "y" }[event.key] : event.key;
  if (isInSearch || event.altKey || !Object.hasOwn(shortcuts, key)) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("Arrow")) shortcuts[key]();
};

byId("search").oninput = () => {
  view.searchFor(byId("search").value);
  draw();
  scrollToSelected();
};

addEventListener("beforeunload", event => {
  if (!review.isDownloaded()) event.preventDefault();
});

// The same page is open in another tab, and was edited there.
addEventListener("storage", event => {
  if (event.key !== STORAGE_KEY) return;
  dialog.close();
  review.load();
  showChange("Took over the edits from another tab.", view.selected);
});

review.load();
view.select(nextToReview() ?? tree.root.children[0]);
if (review.edits().length) say(`Restored ${counted(review.edits().length, "edit")} from your last visit. The last: ${review.edits().at(-1).said}`);
draw();
