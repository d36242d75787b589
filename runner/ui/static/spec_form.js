// The form of a spec. It reports each change through `edit(action, path, value)`.

import { button, fill, select, sentence, toleranceSelect, withProperties } from "./elements.js";

// What a new entry starts as, in the sections that take new ones.
const NEW_ENTRIES = { params: ["param", "1"], buffers: ["buffer", "{type: f32, values: [1, 2, 3]}"], expect: ["expectation", "golden"] };

const atPath = (element, path) => {
  element.dataset.path = JSON.stringify(path);
  element.append(make("div", "mistakes"));
  return element;
};
const removeButton = (name, path, edit) => button("×", () => edit("remove", path), "quiet remove", { ariaLabel: `Remove ${name}`, title: `Remove ${name}` });

function drawField(field, group, edit) {
  const name = `${group.name} ${field.label}`.trim();
  const input = withProperties(make("input"), { value: field.text, ariaLabel: name, title: field.about, spellcheck: false });
  input.oninput = () => edit("set", field.path, input.value);
  const canGo = field.label && group.fields.length > 1 && typeof field.path.at(-1) === "string";
  const label = make("label", "", make("span", "", field.label || "value"), input);
  return atPath(make("div", "entry", label, canGo ? removeButton(name, field.path, edit) : make("span")), field.path);
}

function drawGroup(group, section, edit) {
  const moreKeys = Object.entries(group.more_keys).map(([key, about]) => [key, `${key}: ${about.replaceAll("`", "")}`]);
  const addKey = (key) => edit("add", [...group.path, key], "");
  const title = make(
    "div",
    "title",
    make("b", "", group.name),
    group.tolerance && toleranceSelect(group.tolerance, group.name, (choice) => edit("tolerance", group.path, choice)),
    moreKeys.length && select([["", "Add a key…"], ...moreKeys], "", addKey, `Add a key to ${group.name}`),
    section.key in NEW_ENTRIES && removeButton(group.name, group.path, edit),
  );
  const fields = group.fields.map((field) => drawField(field, group, edit));
  return atPath(make("div", "card", title, ...fields, !fields.length && make("p", "faint", "Edit this one in the YAML.")), group.path);
}

function drawAdder(section, edit) {
  const [noun, value] = NEW_ENTRIES[section.key];
  const placeholder = section.key === "expect" ? "Name of a buffer to check" : `Name of a new ${noun}`;
  const name = withProperties(make("input"), { placeholder, ariaLabel: placeholder, required: true });
  const onsubmit = (event) => {
    event.preventDefault();
    edit("add", [...section.path, name.value.trim()], value);
  };
  return withProperties(make("form", "actions", name, button(`Add ${noun}`, null, "", { type: "submit" })), { onsubmit });
}

export function drawForm(sections, edit) {
  return sections.map((section) => {
    const groups = section.groups.map((group) => drawGroup(group, section, edit));
    return atPath(make("section", "", make("h3", "", section.heading), ...groups, section.key in NEW_ENTRIES && drawAdder(section, edit)), section.path);
  });
}

export const drawMistake = ({ title, detail, mend }) =>
  make("div", "mistake", make("b", "", ...sentence(title)), detail && make("pre", "", detail), mend && make("p", "", ...withCode(mend)));

/** Shows each mistake under its field, or else under the nearest group that contains it. */
export function markMistakes(form, mistakes) {
  const places = new Map([...form.querySelectorAll("[data-path]")].map((element) => [element.dataset.path, element]));
  for (const box of form.querySelectorAll(".mistakes")) fill(box);
  for (const input of form.querySelectorAll("input")) input.ariaInvalid = null;
  for (const mistake of mistakes) {
    const prefixes = mistake.path.map((_, end) => JSON.stringify(mistake.path.slice(0, end + 1)));
    const place = places.get(prefixes.findLast((path) => places.has(path)));
    place?.querySelector(":scope > .mistakes").append(drawMistake(mistake));
    if (place?.matches(".entry")) place.querySelector("input").ariaInvalid = "true";
  }
}
