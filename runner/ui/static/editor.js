// The screen that edits one spec: its form, its YAML, and what it will do in sentences.

import { Refusal, get, latestOnly, post, upload } from "./api.js";
import { ask, button, commandLine, counted, debounced, fill, linkTo, problemBox, refill, withProperties } from "./elements.js";
import { drawExplanation, drawMistake } from "./explanations.js";
import { fileTabs } from "./file_tabs.js";
import { startRun } from "./run_bar.js";
import { drawForm, focusField, markMistakes, suggestionLists } from "./spec_form.js";
import { yamlPane } from "./yaml_pane.js";

/** `line` is that of a mistake, whose field gets the focus. */
export function editorScreen({ spec, line }) {
  // `saved` is the file's text and version when it was last read or written here.
  let [saved, mistakes, fields, edits] = [null, [], [], Promise.resolve()];
  const draftKey = `unsaved ${spec}`;
  const [form, guesses, told, notice] = [make("div"), make("div"), make("div", "told"), make("div")];
  // The texts that Undo goes back to, and the field that was last typed in, with the mistakes from before that.
  let [earlier, typedIn] = [[], null];
  const [pane, about] = [yamlPane(), make("p", "about")];
  const yaml = pane.textarea;
  const [tabs, suggestions] = [fileTabs(pane.element, replaceFile), make("div")];
  const state = withProperties(make("span", "faint"), { role: "status" });
  const revert = button("Discard changes", () => inTurn(open));
  const undo = button("Undo", () => inTurn(goBack));
  const isChanged = () => yaml.value !== saved.text;

  /** Each edit starts from the text that the one before it gave. */
  function inTurn(action) {
    const result = edits.then(action);
    edits = result.catch(() => {});
    return result.then();
  }

  function drawGuess({ text, path }) {
    const buttons = [button("Change", () => focusField(form, path), "quiet"), button("Confirm", () => edit("confirm", [], text))];
    return make("div", "guess", make("span", "badge", "guess"), make("p", "", ...withCode(text)), ...buttons);
  }

  async function replaceFile(written, file) {
    const naming = fields.filter(({ path, text }) => path.at(-1) === "file" && text === written);
    if (!naming.length) return ask([make("h3", "", `${written} is named in another spec, or in a way that has no field`), make("p", "", "Make this change in the YAML.")]);
    const name = await post("spec/keep", { spec, file: await upload(file) });
    for (const { path } of naming) edit("set", path, name);
    await edit("read");
  }

  function show(answer, redrawsForm) {
    pane.setText(answer.text);
    fields = answer.form.flatMap((section) => section.groups.flatMap((group) => group.fields));
    refill(guesses, ...answer.guesses.map(drawGuess));
    if (redrawsForm) {
      refill(form, ...drawForm(answer.form, edit), !answer.form.length && make("p", "notice", "The form appears when the YAML can be read."));
      typedIn = null;
      markMistakes(form, mistakes);
    }
    showState();
    checkSoon();
  }

  /** Unsaved text is kept for this tab, so that a reload or another screen does not lose it. */
  function showState() {
    state.textContent = isChanged() ? "Not saved" : "Saved";
    revert.hidden = !isChanged();
    undo.hidden = !earlier.length;
    if (isChanged()) sessionStorage.setItem(draftKey, JSON.stringify({ saved, text: yaml.value }));
    else sessionStorage.removeItem(draftKey);
  }

  function edit(action, path = [], value = "") {
    return inTurn(async () => {
      const text = yaml.value;
      const answer = await post("spec/edit", { text, action, path, value });
      if (yaml.value !== text) return;
      const goesOn = action === "set" && String(typedIn?.path) === String(path);
      if (action !== "read" && !goesOn) earlier.push(text);
      if (action === "set" && !goesOn) typedIn = { path, known: mistakes.map(({ title }) => title) };
      show(answer, action !== "set");
    });
  }

  async function goBack() {
    if (earlier.length) show(await post("spec/edit", { text: earlier.pop(), action: "read" }), true);
  }

  function showCheck(found) {
    mistakes = found.mistakes;
    // A wrong value may be noticed only where it is used, so its own field shows the mistake too.
    const caused = typedIn && mistakes.find(({ title }) => !typedIn.known.includes(title));
    markMistakes(form, mistakes, caused && { ...caused, path: typedIn.path });
    pane.markWrong(mistakes.map((mistake) => mistake.line));
    const sought = line && (mistakes.find((mistake) => mistake.line === Number(line)) ?? mistakes[0]);
    if (sought) focusField(form, sought.path);
    line = null;
    const locate = ({ span }) => {
      tabs.showYaml();
      yaml.focus();
      yaml.setSelectionRange(...span);
    };
    const place = (mistake) => (mistake.span ? button(mistake.place, () => locate(mistake), "quiet") : make("span", "faint", mistake.place));
    const others = found.cases - found.explanations.length;
    fill(
      told,
      make("h3", "", mistakes.length ? counted(mistakes.length, "mistake") : "What it will do"),
      ...mistakes.map((mistake) => make("div", "located", drawMistake(mistake), place(mistake))),
      ...found.explanations.map(drawExplanation),
      !mistakes.length && others > 0 && make("p", "faint", `Not checked yet: ${counted(others, "more case")}.`),
      commandLine(found.command),
    );
  }

  function showFiles(found) {
    if (!found) return;
    tabs.show(found.files);
    fill(suggestions, ...suggestionLists(found.suggestions));
  }

  async function open() {
    const file = await get("spec", { spec });
    [saved, earlier] = [{ text: file.text, version: file.version }, []];
    fill(notice);
    show(file, true);
  }

  async function write(version = saved.version) {
    const text = yaml.value;
    const answer = await post("spec/save", { spec, text, version });
    if (!answer.on_disk) {
      saved = { text, version: answer.version };
      fill(notice);
      showState();
      return true;
    }
    const parts = [make("h3", "", `${spec} was changed on disk while you were editing`), make("p", "", "Nothing is saved yet. This is what the file has now:"), make("pre", "box", answer.on_disk.text)];
    const choice = await ask(parts, ["Cancel", "Discard my changes", "Replace it with mine"]);
    if (choice === "Discard my changes") await open();
    return choice === "Replace it with mine" && write(answer.on_disk.version);
  }

  async function saveAndRun() {
    if (!(await save())) return;
    await startRun([spec]);
    location.hash = linkTo("suite", { spec });
  }

  async function followFile() {
    if (saved && (await get("spec", { spec })).version === saved.version) return fill(notice);
    if (!saved || !isChanged()) return open();
    fill(notice, make("p", "notice", "This file has changed on disk. When you save, you will be asked which version to keep."));
  }

  function refresh() {
    return inTurn(followFile).catch((error) => {
      if (!(error instanceof Refusal)) throw error;
      fill(notice, problemBox(error.page));
    });
  }

  const save = () => inTurn(() => saved && (!isChanged() || write()));
  const check = latestOnly(() => post("spec/check", { spec, text: yaml.value }), showCheck);
  const readFiles = latestOnly(() => post("spec/files", { spec, text: yaml.value }), showFiles);
  const checkSoon = debounced(() => element.isConnected && Promise.all([readFiles(), check()]));
  const readSoon = debounced(() => edit("read"));
  yaml.oninput = () => {
    if (!saved) return;
    earlier = [];
    showState();
    readSoon();
  };
  form.addEventListener("focusin", ({ target }) => {
    const path = target.closest("[data-path]")?.dataset.path;
    const field = fields.find((each) => JSON.stringify(each.path) === path);
    pane.showLine(field?.line);
    fill(about, ...withCode(field?.about ? `\`${field.label}\`: ${field.about}` : ""));
  });
  const draft = JSON.parse(sessionStorage.getItem(draftKey));
  if (draft) {
    saved = draft.saved;
    pane.setText(draft.text);
    edit("read");
  }
  refresh();
  const actions = make("div", "actions", state, undo, revert, button("Save", save), button("Save and run", saveAndRun, "primary"));
  const panes = make("div", "editor", make("div", "stack", make("main", "", notice, guesses, form, suggestions), about), make("div", "beside", tabs.element, told));
  const element = make("div", "stack", make("div", "heading bar", make("h2", "", spec), actions), panes);
  return { element, followFiles: () => refresh().then(() => saved && checkSoon()), keys: { "Control+s": save } };
}
