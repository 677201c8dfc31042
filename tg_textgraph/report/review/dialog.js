// The form that asks for a name, a place or both, and stays open until the edit is made.

const dialog = document.querySelector("dialog");

// A field is shown if it has a starting value. The answers complete the `step`.
function ask(question, step, { name, place, relation }) {
  for (const [id, value] of Object.entries({ name, place })) {
    byId(id).value = value ?? "";
    byId(id).parentElement.hidden = value === undefined;
  }
  const places = place === undefined ? [] : branchOf(tree.root).slice(step.action === "merge" ? 1 : 0);
  fill(byId("paths"), places.map(node => element("option", { value: placeOf(node) })));
  byId("question").textContent = question;
  byId("relation").textContent = relation ?? "";
  byId("problem").textContent = "";
  dialog.querySelector("form").onsubmit = event => {
    event.preventDefault();
    try {
      const answers = {};
      if (name !== undefined) answers.name = byId("name").value.trim();
      if (place !== undefined) answers.targetKey = tree.find(byId("place").value.trim()).key;
      act({ ...step, ...answers });
      dialog.close();
      focusSelected();
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      byId("problem").textContent = error.message;
    }
  };
  dialog.showModal();
  byId(name === undefined ? "place" : "name").select();
}

const parentQuestion = () => `Under (a topic, or ${tree.root.name} for the first layer)`;

// The `group` is a proposed branch, which brings its name, terms and children.
function askToAdd(parent, group) {
  const children = group?.children.map(({ name, terms }) => ({ name, terms }));
  const step = { action: "add", terms: group?.terms, proposal: group?.name, children };
  ask("Add a topic", step, { name: group?.name ?? "", place: placeOf(parent), relation: parentQuestion() });
}

// The field suggests only what matches its text, so a click on it offers to replace that.
byId("place").onfocus = () => byId("place").select();
byId("cancel").onclick = () => dialog.close();
