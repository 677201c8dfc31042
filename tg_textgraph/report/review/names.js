// Comparing names as a run does, and refusing those that it would refuse.

// An edit that cannot be made. Its message is for the user.
class Refusal extends Error {}

// Python's casefold, which also makes "ß" and "ss" equal.
const caseFold = text => text.toLowerCase().toUpperCase().toLowerCase().replaceAll("ς", "σ");
const nameKey = name => caseFold(name.normalize("NFKC")).replace(/[\s_\x1c-\x1f\x85]+/g, " ").trim();
const pathKey = path => path.split(">").map(nameKey).join(">");
const distinct = items => [...new Set(items)];

// Returns the same function of a string, which now computes each result once.
function remembered(compute) {
  const results = new Map();
  return text => results.get(text) ?? results.set(text, compute(text)).get(text);
}

// Returns what a word might be in the singular, by pairs of a plural's ending and its singular's.
function singulars(word, endings) {
  if (word.length < 4 || word.endsWith("ss")) return [];
  return endings.filter(([plural]) => word.endsWith(plural)).map(([plural, singular]) => word.slice(0, -plural.length) + singular);
}

// Returns the keys that a name may have as a term: singular, with no space, hyphen or possessive.
const termKeys = remembered(name => {
  const words = nameKey(name).replace(/\.+$/, "").split(/[ \-‐‑]/).map(word => word.replace(/['’]s$|['’]/g, ""));
  let keys = [""];
  for (const word of words) {
    const forms = [word, ...singulars(word, data.plurals)];
    keys = keys.flatMap(key => forms.map(form => key + form)).slice(0, 256);
  }
  return keys;
});

function isAcronym(short, long) {
  return /^\p{Lu}{2,}$/u.test(short) && nameKey(short) === nameKey(long).split(/[ -]/).map(word => word[0]).join("");
}

function areOneTerm(first, second) {
  const keys = termKeys(first);
  return termKeys(second).some(key => keys.includes(key)) || isAcronym(first, second) || isAcronym(second, first);
}

function checkName(name) {
  if (!nameKey(name)) throw new Refusal("A topic needs a name.");
  if (name === "ROOT") throw new Refusal("ROOT is the name of the top of the tree. Choose another.");
  if (name.includes(" > ")) throw new Refusal("“ > ” parts the names in a path. Give one name, without it.");
}
