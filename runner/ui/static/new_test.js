// The screen that makes a new test from a kernel or a template, and a sheet, a picture or typed values.

import { get, latestOnly, post, upload } from "./api.js";
import { drawSheet, drawThumbnail } from "./data_views.js";
import { button, commandLine, debounced, fill, labelled, linkTo, problemBox, refill, select, textInput, toleranceSelect } from "./elements.js";
import { drawExplanation, drawMistake } from "./explanations.js";
import { fileChooser } from "./file_chooser.js";
import { kernelStep } from "./kernel_step.js";
import { startRun } from "./run_bar.js";
import { sheetEditor, typedGrid } from "./typed_grid.js";

const TYPED = "typed:";
const ROLES = { input: "input", output: "right answers", length: "length", setting: "setting", option: "setting", image: "texture", opaque: "struct" };
// The screen of a test that is not created yet, which is kept while other screens are shown.
let unfinished = null;

// Values that were typed are in no file yet, so the browser asks before it leaves the page.
addEventListener("beforeunload", (event) => unfinished?.hasTypedValues() && event.preventDefault());

const step = (number, title, ...parts) => make("section", "step", make("h3", "", make("span", "ordinal", String(number)), title), ...parts);

export function newTestScreen() {
  unfinished ??= emptyScreen();
  unfinished.followFiles();
  return unfinished;
}

function emptyScreen() {
  const test = { name: "", include: [], inputs: {}, answers: {}, values: {}, tolerances: {}, confirmed: [] };
  let [sources, draft, typed, worksheets] = [null, { parameters: [] }, null, []];
  const [gridBox, dataBox, bindings, checks, told, command] = Array.from({ length: 6 }, () => make("div"));
  const element = make("main", "wizard");
  const name = textInput({ placeholder: "my-test" }, (text) => previewSoon(Object.assign(test, { name: text.trim() })));
  const [runButton, editButton] = [button("Create and run", () => create(true), "primary"), button("Create and edit", () => create(false))];
  const load = latestOnly(async () => post("new/preview", await request()), draw);
  const previewSoon = debounced(preview);
  const kernel = kernelStep(test, { startOver, previewSoon });
  const data = fileChooser("Sheet or picture", "None: make up the inputs", chooseData);
  const typeValues = button("Type or paste values", () => data.choose(TYPED).then(() => gridBox.querySelector("tr + tr input")?.focus()), "quiet");
  const answers = fileChooser("Right answers", "In the same sheet, or none", (expected) => startOver({ expected }));

  function preview() {
    element.ariaBusy = "true";
    return load().catch((error) => {
      element.ariaBusy = null;
      throw error;
    });
  }

  /** Choices of columns, values and tolerances belong to one kernel and one sheet. */
  function startOver(change) {
    Object.assign(test, { inputs: {}, answers: {}, values: {}, tolerances: {}, confirmed: [] }, change);
    return preview();
  }

  function chooseData(value) {
    const buffers = draft.parameters.filter(({ role }) => test.file && ["input", "output"].includes(role));
    const isChanged = (each) => each.role === "output" && buffers.some((other) => other !== each && other.name === each.name);
    const names = buffers.length ? buffers.map((each) => (isChanged(each) ? `expected ${each.name}` : each.name)) : ["x", "expected"];
    const ontyped = (text) => {
      typed = text;
      if (!text) test.data = null;
      previewSoon();
    };
    typed = null;
    fill(gridBox, value === TYPED && typedGrid([names], ontyped));
    typeValues.hidden = Boolean(value);
    worksheets = [];
    return startOver({ data: value === TYPED ? null : value, worksheet: null });
  }

  function editValues() {
    const close = () => {
      fill(gridBox);
      draw(draft);
    };
    fill(gridBox, sheetEditor(draft.sheets[0], test.data, data.take, close));
    draw(draft);
    gridBox.querySelector("input").focus();
  }

  /** The request's body. Typed values are sent as a sheet, named after the test. */
  async function request() {
    if (typed) test.data = await upload(new File([typed], `${(test.name || draft.name).replace(/[^\p{L}\p{N}_]+/gu, "-").replace(/^-/, "") || "values"}.csv`));
    return { test };
  }

  function columnList({ name, side, role, column, sets }) {
    const choose = (chosen) => {
      // A template's inputs have no names of their own, so choosing one means listing them all.
      const others = draft.parameters.filter((each) => test.template && role === "input" && each.role === role);
      if (others.length) test.inputs = Object.fromEntries(others.map((each) => [each.name, each.column]));
      test[side][name] = chosen;
      if (!chosen) delete test[side][name];
      delete test.values[sets];
      preview();
    };
    const golden = side === "answers" && test.file ? [["golden", "No column: record a golden"]] : [];
    const options = [["", sets ? "or a column…" : "Let specrun choose"], ...draft.columns, ...golden];
    return select(options, test[side][name] ?? column, choose, `Column for ${name} (${ROLES[role]})`);
  }

  function valueField({ name, sets, choices }) {
    const set = (text) => {
      test.values[sets] = text;
      if (!text.trim()) delete test.values[sets];
      previewSoon();
    };
    const [value, ariaLabel] = [test.values[sets] ?? "", `Value of ${name}`];
    return choices?.length ? select([["", "Choose…"], ...choices], value, set, ariaLabel) : textInput({ value, ariaLabel, placeholder: "Type a value" }, set);
  }

  const mistakesAt = ({ name, sets }) => (draft.mistakes ?? []).filter(({ path }) => sets && [name, sets].includes(path.at(-1)));

  function drawParameter(parameter) {
    const { name, role, gets, sets } = parameter;
    const controls = make("div", "controls", sets && valueField(parameter), draft.columns.length && role !== "option" && columnList(parameter));
    const given = make("div", "", ...withCode(gets ?? ""), ...mistakesAt(parameter).map(drawMistake));
    const cells = [make("code", "", name), make("span", "faint", ROLES[role]), given, controls];
    return make("tr", "", ...cells.map((cell) => make("td", "", cell)));
  }

  function drawGuess({ text, shown }) {
    const isConfirmed = test.confirmed.includes(text);
    const toggle = () => {
      test.confirmed = isConfirmed ? test.confirmed.filter((each) => each !== text) : [...test.confirmed, text];
      draw(draft);
    };
    const badge = make("span", "badge", isConfirmed ? "confirmed" : "guess");
    return make("div", `guess ${isConfirmed ? "confirmed" : ""}`, badge, make("p", "", ...withCode(shown)), button(isConfirmed ? "Undo" : "Confirm", toggle));
  }

  function drawTolerance([output, tolerance]) {
    const choose = (choice) => {
      test.tolerances[output] = choice;
      preview();
    };
    return labelled(make("span", "", "How close ", make("code", "", output), " must be"), toleranceSelect(tolerance, output, choose));
  }

  function draw(found) {
    [draft, element.ariaBusy] = [found, null];
    const mistakes = draft.mistakes ?? [];
    const inFormula = mistakes.filter(({ path }) => path.at(-1) === "formula");
    const placed = [...inFormula, ...draft.parameters.flatMap(mistakesAt)];
    kernel.draw(draft, inFormula);
    if (!test.name && document.activeElement !== name) name.value = draft.name;
    const hasProblem = draft.problem || draft.kernel_problem;
    const waiting = () => make("p", "faint", hasProblem ? "This appears when the problem above is solved." : "This appears when you have chosen a kernel or a template.");
    if (!test.worksheet) worksheets = draft.sheets.map((sheet) => sheet.worksheet).filter(Boolean);
    const chooseWorksheet = (worksheet) => startOver({ worksheet: worksheet || null });
    const which = worksheets.length && labelled("Sheet of the workbook", select([["", "All of them"], ...worksheets], test.worksheet, chooseWorksheet));
    const isEditing = Boolean(gridBox.querySelector(".sheet-editor"));
    const edit = !gridBox.firstChild && draft.sheets[0]?.is_editable && button("Edit the values", editValues, "quiet");
    refill(dataBox, which, ...draft.sheets.slice(isEditing ? 1 : 0).map(drawSheet), edit, draft.pictures.length && make("div", "pictures", ...draft.pictures.map(drawThumbnail)));
    const table = draft.parameters.length && make("table", "bindings", ...draft.parameters.map(drawParameter));
    const others = mistakes.filter((each) => !placed.includes(each)).map(drawMistake);
    refill(bindings, draft.problem && problemBox(draft.problem), ...others, table || (!draft.problem && waiting()));
    refill(checks, ...(draft.guesses ? [...Object.entries(draft.tolerances).map(drawTolerance), ...draft.guesses.map(drawGuess)] : [waiting()]));
    fill(command, draft.guesses && commandLine(draft.command));
    const ending = mistakes.length ? [make("p", "faint", "It cannot run until the mistake above is corrected, here or in the editor.")] : (draft.explanations ?? []).slice(0, 1).map(drawExplanation);
    fill(told, ...ending);
    [runButton.disabled, editButton.disabled] = [!draft.guesses || mistakes.length > 0, !draft.guesses];
  }

  async function create(runs) {
    await request();
    const spec = await post("new/create", { test: { ...test, name: test.name || draft.name, kernel: draft.kernel } });
    unfinished = null;
    location.hash = linkTo(runs ? "suite" : "edit", { spec });
    if (runs) await startRun([spec]);
  }

  /** Files on disk have changed, so the lists and the draft may have too. */
  async function followFiles() {
    const found = await get("new/sources");
    if (JSON.stringify(found) !== JSON.stringify(sources)) {
      kernel.offer((sources = found));
      data.offer([[TYPED, "Type or paste values"], ...sources.data_files]);
      answers.offer(sources.data_files);
    }
    await preview();
  }

  /** Files that are dropped beside the boxes go where their names say. A second sheet or picture has the answers. */
  async function drop(files) {
    const forData = [data, answers];
    for (const file of files) {
      const isData = sources.data_suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix));
      await (isData ? forData.shift() : kernel)?.take(file);
    }
  }

  fill(
    element,
    step(1, "What to test", ...kernel.parts),
    step(2, "Its inputs and right answers", data.element, typeValues, gridBox, answers.element, dataBox),
    step(3, "What each parameter gets", bindings),
    step(4, "Tolerance and guesses", checks),
    step(5, "Create the test", make("div", "actions", labelled("Name", name), runButton, editButton), command, told),
  );
  return { element, followFiles, drop, hasTypedValues: () => Boolean(typed) };
}
