// Which topic is selected, and which are unfolded. The selected topic always has a row on the page.

const NEW_KEYS = new Set(data.new);
const isNew = node => NEW_KEYS.has(node.key);

const view = {
  selectedKey: undefined,
  unfolded: new Set(),
  unfoldedBeforeSearch: null,

  get selected() {
    const node = tree.nodes[this.selectedKey];
    return tree.has(node) && node !== tree.root ? node : undefined;
  },

  // Selects a topic or none. It unfolds the way there, and ends a search that would hide the topic.
  select(node) {
    this.selectedKey = node?.key;
    if (!this.selected) return;
    if (!search.shows(node)) this.searchFor(byId("search").value = "");
    for (const above of ancestors(node)) this.unfolded.add(above.key);
  },

  // Folding the selected topic away selects the topic that hides it.
  fold(nodes) {
    for (const node of nodes) this.unfolded.delete(node.key);
    const hiding = this.selected && ancestors(this.selected).find(node => !this.unfolded.has(node.key));
    if (hiding) this.selectedKey = hiding.key;
  },

  unfold(nodes) {
    for (const node of nodes) this.unfolded.add(node.key);
  },

  // Shows the matches, and selects the best. An empty query brings back the folds as they were.
  searchFor(query) {
    search.set(query);
    this.unfolded = this.unfoldedBeforeSearch ?? this.unfolded;
    this.unfoldedBeforeSearch = search.pattern && this.unfolded;
    if (!search.pattern) return this.select(this.selected);
    const matches = [...search.matches];
    this.unfolded = new Set(matches.flatMap(ancestors).map(node => node.key));
    const named = matches.filter(node => search.finds(node.name));
    this.select(named.find(node => areOneTerm(searchKey(node.name), searchKey(query))) ?? named[0] ?? matches[0]);
  },

  // Returns the topics that have a row, from the top down.
  rows(parent = tree.root) {
    const children = parent.children.filter(node => search.shows(node));
    return children.flatMap(node => this.unfolded.has(node.key) ? [node, ...this.rows(node)] : [node]);
  },
};

// Returns the topics to review: the new ones first, and then the least certain.
function queue() {
  const open = tree.topics().filter(node => !node.seed && !tree.skipped.has(node));
  return open.sort((a, b) => isNew(b) - isNew(a) || (a.score ?? 0) - (b.score ?? 0));
}

const skippedTopics = () => [...tree.skipped].filter(node => !node.seed && tree.has(node));
const nextToReview = () => queue().find(node => search.keeps(node));
