// The form of a spec. It reports each change through `edit(action, path, value)`.

import { button, fill, select, textInput, toleranceSelect, withProperties } from "./elements.js";
import { drawMistake } from "./explanations.js";

// For each key that takes new entries: what one is called, what it starts as, and perhaps how to ask for its name.
const NEW_ENTRIES = {
  params: ["param", "1"],
  matrix: ["list", "[1, 2]", "Name of a new list of values"],
  buffers: ["buffer", "{type: f32, values: [1, 2, 3]}"],
  expect: ["expectation", "golden", "Name of a buffer to check"],
  vary: ["range", "{min: 1, max: 100}", "Name of a param or a buffer to vary"],
  defines: ["macro", "1"],
};
const REMOVABLE = ["params", "matrix", "buffers", "expect", "vary"];

const atPath = (element, path) => {
  element.dataset.path = JSON.stringify(path);
  element.append(make("div", "mistakes"));
  return element;
};

/** Afterwards the focus goes to a field, so that a second Enter removes nothing more. */
function removeButton(name, path, edit) {
  const remove = () => edit("remove", path).then(() => placeOf(document, path)?.querySelector("input")?.focus({ preventScroll: true }));
  return button("×", remove, "quiet remove", { ariaLabel: `Remove ${name}`, title: `Remove ${name}` });
}

/** An arrow key opens the list, since by itself it would add the first key at once. */
function keyList(options, addKey, ariaLabel) {
  const list = select([["", "Add a key…"], ...options], "", addKey, ariaLabel);
  list.onkeydown = (event) => {
    if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
    list.showPicker();
  };
  return list;
}

function drawField(field, group, edit, isRemovable) {
  const name = `${group.name} ${field.label}`.trim();
  const placeholder = field.example ? `Such as ${field.example}` : "";
  const input = textInput({ value: field.text, ariaLabel: name, placeholder }, (text) => edit("set", field.path, text));
  input.setAttribute("list", field.path[1] === "modules" && field.label === "file" ? "suggest-code" : `suggest-${field.path.at(-1)}`);
  const label = make("label", "", make("span", field.label ? "" : "name", field.label.replace(/^(params|args|with) /, "") || group.name), input);
  return atPath(make("div", "entry", label, isRemovable ? removeButton(name, field.path, edit) : make("span")), field.path);
}

function drawGroup(group, section, edit) {
  const isRemovable = REMOVABLE.includes(section.key);
  const [first] = group.fields;
  if (first && !first.label && !group.tolerance) return drawField(first, group, edit, isRemovable);
  const moreKeys = Object.entries(group.more_keys).map(([key, about]) => [key, `${key}: ${about.replaceAll("`", "")}`]);
  const addKey = (key) => edit("add", [...group.path, key], "").then(() => focusField(document, [...group.path, key]));
  const title = make(
    "div",
    "title",
    make("b", "", group.name),
    group.tolerance && toleranceSelect(group.tolerance, group.name, (choice) => edit("tolerance", group.path, choice)),
    moreKeys.length && keyList(moreKeys, addKey, `Add a key to ${group.name}`),
    isRemovable && removeButton(group.name, group.path, edit),
  );
  const canGo = (field) => field.label && group.fields.length > 1 && typeof field.path.at(-1) === "string";
  const fields = group.fields.map((field) => drawField(field, group, edit, canGo(field)));
  const hasMacros = section.key === "modules" && group.fields.some(({ path }) => path[3] === "defines" && path.length > 4);
  const adder = hasMacros && drawAdder([...group.path, "defines"], "defines", edit);
  return atPath(make("div", "card", title, ...fields, adder, !fields.length && make("p", "faint", "Edit this one in the YAML.")), group.path);
}

function drawAdder(path, key, edit) {
  const [noun, value, placeholder = `Name of a new ${noun}`] = NEW_ENTRIES[key];
  const name = withProperties(make("input"), { placeholder, ariaLabel: placeholder, required: true });
  const onsubmit = (event) => {
    event.preventDefault();
    const added = [...path, name.value.trim()];
    edit("add", added, value).then(() => focusField(document, added));
  };
  return withProperties(make("form", "actions", name, button(`Add ${noun}`, null, "", { type: "submit" })), { onsubmit });
}

export function drawForm(sections, edit) {
  return sections.map((section) => {
    const groups = section.groups.map((group) => drawGroup(group, section, edit));
    return atPath(make("section", "", make("h3", "", section.heading), ...groups, section.key in NEW_ENTRIES && drawAdder(section.path, section.key, edit)), section.path);
  });
}

/** A list for the fields of each key, from which the browser suggests values. */
export const suggestionLists = (suggestions) =>
  Object.entries(suggestions).map(([key, values]) => withProperties(make("datalist", "", ...values.map((value) => new Option(value))), { id: `suggest-${key}` }));

/** The field at a path, or else the nearest group that contains it. */
function placeOf(form, path) {
  const places = new Map([...form.querySelectorAll("[data-path]")].map((element) => [element.dataset.path, element]));
  const prefixes = path.map((_, end) => JSON.stringify(path.slice(0, end + 1)));
  return places.get(prefixes.findLast((prefix) => places.has(prefix)));
}

export function focusField(form, path) {
  const input = placeOf(form, path)?.querySelector("input");
  input?.scrollIntoView({ block: "center" });
  input?.select();
  input?.focus();
}

/** `extra` is shown only if its field has none of the `mistakes`. */
export function markMistakes(form, mistakes, extra) {
  const isNew = extra && !mistakes.some(({ path }) => placeOf(form, path) === placeOf(form, extra.path));
  for (const box of form.querySelectorAll(".mistakes")) fill(box);
  for (const input of form.querySelectorAll("input")) input.ariaInvalid = null;
  for (const mistake of isNew ? [...mistakes, extra] : mistakes) {
    const place = placeOf(form, mistake.path);
    place?.querySelector(":scope > .mistakes").append(drawMistake(mistake));
    if (place?.matches(".entry")) place.querySelector("input").ariaInvalid = "true";
  }
}
