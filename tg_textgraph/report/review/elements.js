// Making elements and phrases.

const byId = id => document.getElementById(id);

// Strings become text nodes, so a user's text is never read as markup. False values are left out.
function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) parent.append(child);
  return parent;
}

const element = (tag, properties, ...children) => fill(Object.assign(document.createElement(tag), properties), children);
const classes = flags => Object.keys(flags).filter(name => flags[name]).join(" ");
const number = count => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

// The second click of a double click would act on whatever the first one selected.
const oncePerClick = act => event => event.detail > 1 || act();
