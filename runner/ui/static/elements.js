// The controls that every screen uses. `make` and the viewers come from the HTML report's scripts.

export const STATUS_WORDS = { error: "error", failed: "failed", passed: "passed", xfailed: "failed as expected", skipped: "skipped", unrun: "not run" };

export const withProperties = (element, properties) => Object.assign(element, properties);
export const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
export const sentence = (text) => withCode(text.replace(/^[a-z]/, (letter) => letter.toUpperCase()));
export const statusCount = (number, status) => (status === "error" ? counted(number, status) : `${grouped(number)} ${STATUS_WORDS[status]}`);
export const fill = (element, ...children) => element.replaceChildren(...children.filter(Boolean));
export const linkTo = (screen, query) => `#${screen}?${new URLSearchParams(query)}`;
export const link = (text, href, className = "button") => withProperties(make("a", className, text), { href });
export const labelled = (text, control) => make("label", "field", make("span", "", text), control);
export const empty = (title, ...parts) => make("div", "empty", make("h3", "", title), ...parts);

export function button(text, onclick, className = "", properties = {}) {
  return withProperties(make("button", `button ${className}`, text), { type: "button", onclick, ...properties });
}

/** `options` is a list of values, or of pairs of a value and its text. */
export function select(options, value, onchange, ariaLabel = null) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const element = make("select", "", ...pairs.map(([each, text]) => new Option(text, each)));
  return withProperties(element, { value: value ?? "", ariaLabel, onchange: () => onchange(element.value) });
}

export function textInput(properties, oninput) {
  const element = withProperties(make("input"), { spellcheck: false, ...properties });
  return withProperties(element, { oninput: () => oninput(element.value) });
}

export function toleranceSelect({ choices, current }, name, onchange) {
  const element = select(current ? choices : [["", "As the spec has it"], ...choices], current, onchange, `Tolerance of ${name}`);
  element.options[0].disabled = !current;
  return element;
}

export function commandLine(command) {
  const copy = button("Copy", () => navigator.clipboard.writeText(command).then(() => (copy.textContent = "Copied")), "quiet");
  copy.onblur = () => (copy.textContent = "Copy");
  return make("div", "command", make("span", "faint", "In a terminal"), make("code", "", command), copy);
}

export function problemBox(page) {
  const findings = page.findings.map((finding) => drawFinding({ ...finding, kind: "problem" }, page.excerpts));
  return withProperties(make("div", "problem error", ...findings), { role: "alert" });
}

/** Shows a dialog, and resolves to the text of the button that closed it. */
export function ask(parts, answers = ["Close"]) {
  const dialog = byId("dialog");
  const buttons = answers.map((text) => button(text, () => dialog.close(text)));
  fill(dialog, ...parts, make("div", "actions", ...buttons));
  dialog.returnValue = "";
  if (!dialog.open) dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

/** Replaces an element's children, and keeps the keyboard's place among the controls in it. */
export function refill(element, ...children) {
  const controls = () => [...element.querySelectorAll("a, button, input, select, textarea")];
  const { selectionStart, selectionEnd } = document.activeElement;
  const place = controls().indexOf(document.activeElement);
  fill(element, ...children);
  const control = controls()[place];
  control?.focus({ preventScroll: true });
  if (control?.type === "text" && Number.isInteger(selectionStart)) control.setSelectionRange(selectionStart, selectionEnd);
}

export const focusMain = () => withProperties(document.querySelector("main"), { tabIndex: -1 }).focus();

/** Scrolls to a list's chosen row. */
export function showChosenRow(list, takesFocus) {
  const row = list.querySelector("[aria-current]");
  row?.scrollIntoView({ block: "nearest" });
  if (takesFocus) row?.lastElementChild.focus({ preventScroll: true });
}

export function debounced(action, milliseconds = 300) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

export const keyHints = (hints) =>
  make("p", "keys", ...Object.entries(hints).map(([keys, what]) => make("span", "", ...keys.split(" ").map((key) => make("kbd", "", key)), what)));
