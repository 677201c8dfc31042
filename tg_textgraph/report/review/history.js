// The list of the user's actions. The tree is always the page's own with those applied, so the list
// is all that Undo needs, and all that the browser has to keep over a reload.

const STORAGE_KEY = `tg-textgraph review ${data.hash}`;
let tree;

const review = {
  steps: [],         // Each has an `action`, its arguments with nodes given by key, and what it `said`.
  undone: [],
  downloaded: "[]",  // The edits that the last download held.
  isStored: true,

  // Makes an edit, or throws its Refusal. Returns the edit's result.
  do(step) {
    const result = applyStep(step);
    this.steps.push({ ...step, said: result.said });
    this.undone = [];
    this.store();
    return result;
  },

  undo() {
    this.undone.push(this.steps.pop());
    this.replay();
    this.store();
    return this.undone.at(-1);
  },

  redo() {
    this.steps.push(this.undone.pop());
    this.store();
    return applyStep(this.steps.at(-1));
  },

  replay() {
    tree = new Tree(data.taxonomy);
    this.steps.forEach(applyStep);
  },

  // Returns the steps that make the tree differ from the page's own.
  edits() {
    const start = this.steps.findLastIndex(step => step.action === "reset") + 1;
    return this.steps.slice(start).filter(step => step.action !== "skip");
  },

  isDownloaded() {
    return JSON.stringify(this.edits()) === this.downloaded;
  },

  noteDownload() {
    this.downloaded = JSON.stringify(this.edits());
    this.store();
  },

  store() {
    try {
      localStorage.setItem(STORAGE_KEY, JSON.stringify({ steps: this.steps, downloaded: this.downloaded }));
      this.isStored = true;
    } catch {  // The storage is full, or turned off.
      this.isStored = false;
    }
  },

  load() {
    try {
      Object.assign(this, JSON.parse(localStorage.getItem(STORAGE_KEY)), { undone: [] });
      this.replay();
    } catch {  // The storage is turned off, or holds something else.
      Object.assign(this, { steps: [], downloaded: "[]" });
      this.replay();
    }
  },
};

function applyStep({ action, key, targetKey, ...rest }) {
  if (action !== "reset") return edits[action](tree, { node: tree.nodes[key], target: tree.nodes[targetKey], ...rest });
  tree = new Tree(data.taxonomy);
  return { said: `Discarded ${counted(rest.count, "edit")}.` };
}
