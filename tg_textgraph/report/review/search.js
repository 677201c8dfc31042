// Search, which ignores letter case, accents, hyphens and number.

const ENDINGS = [...data.plurals, ["aux", "al"], ["ux", "u"], ["en", "e"], ["ces", "z"]];
const PLAIN_LETTERS = { æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", "’": "'" };

const searchKey = remembered(text => {
  const unaccented = nameKey(text).normalize("NFD").replace(/[\u0300-\u036f]/g, "").normalize("NFC");
  return unaccented.replace(/[æœøłđ’]/g, letter => PLAIN_LETTERS[letter]);
});

// A word matches as it was typed, also inside a longer word. In its other number it must end a word.
function wordPattern(word) {
  const escape = text => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  const plurals = ENDINGS
    .filter(([, singular]) => word.length > 2 && word.endsWith(singular))
    .map(([plural, singular]) => word.slice(0, word.length - singular.length) + plural);
  const others = [...singulars(word, ENDINGS), ...plurals].map(form => `${escape(form)}(?!\\p{L})`);
  return `(?:${[escape(word), ...others].join("|")})`;
}

const search = {
  pattern: null,
  matches: new Set(),  // The topics that match.
  shown: new Set(),    // Those, with the topics above and below them.

  set(query) {
    const words = searchKey(query).split(/[ \-‐‑]+/).filter(Boolean);
    this.pattern = words.length ? new RegExp(words.map(wordPattern).join("[ \\-‐‑]?"), "u") : null;
    this.update();
  },

  update() {
    this.matches = new Set(this.pattern ? tree.topics().filter(node => this.findsTopic(node)) : []);
    this.shown = new Set([...this.matches].flatMap(node => [...ancestors(node), ...branchOf(node)]));
  },

  finds(text) {
    return Boolean(this.pattern?.test(searchKey(text)));
  },

  findsDocument({ id, text }) {
    return this.finds(text) || this.finds(id);
  },

  findsTopic(node) {
    return [...namesOf(node), ...node.terms, node.description].some(text => this.finds(text))
      || ownDocuments(node).some(entry => this.findsDocument(entry));
  },

  shows(node) {
    return !this.pattern || this.shown.has(node);
  },

  keeps(node) {
    return !this.pattern || this.matches.has(node);
  },
};
