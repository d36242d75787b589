// The screen that makes a new test from a kernel or a template, and a sheet, a picture or typed values.

import { get, latestOnly, post, upload } from "./api.js";
import { button, commandLine, debounced, fill, labelled, linkTo, problemBox, refill, select, toleranceSelect, withProperties } from "./elements.js";
import { fileChooser } from "./file_chooser.js";
import { startRun } from "./run_bar.js";
import { drawSheet } from "./sheet_view.js";
import { typedGrid } from "./typed_grid.js";

const TEMPLATE = "template:";
const TYPED = "typed:";
const ROLES = { input: "input", output: "right answers", length: "length", setting: "setting", image: "texture", opaque: "struct" };

const step = (number, title, ...parts) => make("section", "step", make("h3", "", make("span", "ordinal", String(number)), title), ...parts);
const drawThumbnail = ({ name, shape, source }) =>
  make("figure", "", withProperties(make("img"), { src: source, alt: name }), make("p", "faint", `${name}: ${shape[1]} × ${shape[0]} pixels`));

export function newTestScreen() {
  const test = { name: "", inputs: {}, answers: {}, tolerances: {}, confirmed: [] };
  let [sources, draft, typed, worksheets, isNamed] = [null, { parameters: [] }, null, [], false];
  const [kernelBox, gridBox, dataBox, bindings, checks, command] = Array.from({ length: 6 }, () => make("div"));
  const element = make("main", "wizard");
  const name = withProperties(make("input"), { placeholder: "my-test" });
  const createButtons = [button("Create and run", () => create(true), "primary"), button("Create and edit", () => create(false))];

  /** Choices of columns and tolerances belong to one kernel and one sheet. */
  function startOver(change) {
    Object.assign(test, { inputs: {}, answers: {}, tolerances: {} }, change);
    if (!isNamed) name.value = test.name = (test.kernel ?? test.template ?? "").replace(/[<(].*/, "").replace(/.*::/, "").replace(/^_+/, "");
    return preview();
  }

  async function chooseSource(value) {
    const template = value?.startsWith(TEMPLATE) ? value.slice(TEMPLATE.length) : null;
    const file = template ? null : value;
    const kernels = file ? await get("new/kernels", { file }).catch(() => []) : [];
    const formula = withProperties(make("input"), { placeholder: "Such as price * quantity" });
    formula.oninput = () => {
      test.formula = formula.value;
      previewSoon();
    };
    fill(
      kernelBox,
      kernels.length > 1 && labelled("Kernel", select(kernels, kernels[0], (kernel) => startOver({ kernel }))),
      template && make("p", "faint", ...withCode(sources.templates[template].about)),
      template && sources.templates[template].has_formula && labelled("Formula", formula),
    );
    await startOver({ template, file, kernel: kernels[0] ?? null, formula: null });
  }

  function chooseData(data) {
    const buffers = draft.parameters.filter(({ role }) => test.file && ["input", "output"].includes(role));
    const isChanged = (each) => each.role === "output" && buffers.some((other) => other !== each && other.name === each.name);
    const names = buffers.length ? buffers.map((each) => (isChanged(each) ? `expected ${each.name}` : each.name)) : ["x", "expected"];
    const ontyped = (text) => {
      typed = text;
      if (!text) test.data = null;
      previewSoon();
    };
    typed = null;
    fill(gridBox, data === TYPED && typedGrid(names, ontyped));
    worksheets = [];
    return startOver({ data: data === TYPED ? null : data, worksheet: null });
  }

  /** The request's body. Typed values are sent as a sheet, named after the test. */
  async function request() {
    if (typed) test.data = await upload(new File([typed], `${test.name.replace(/[^\p{L}\p{N}_]+/gu, "-").replace(/^-/, "") || "values"}.csv`));
    return { test };
  }

  function drawParameter(parameter) {
    const { name, side, role, column, gets } = parameter;
    const choose = (chosen) => {
      // A template's inputs have no names of their own, so choosing one means listing them all.
      const others = draft.parameters.filter((each) => test.template && side === "inputs" && each.side === side);
      if (others.length) test.inputs = Object.fromEntries(others.map((each) => [each.name, each.column]));
      test[side][name] = chosen;
      if (!chosen) delete test[side][name];
      preview();
    };
    const golden = side === "answers" && test.file ? [["golden", "No column: record a golden"]] : [];
    const options = [["", "Let specrun choose"], ...draft.columns, ...golden];
    const list = draft.columns.length && select(options, test[side][name] ?? column, choose, `Column for ${name} (${ROLES[role]})`);
    const cells = [make("code", "", name), make("span", "faint", ROLES[role]), make("span", "", ...withCode(gets ?? "")), list];
    return make("tr", "", ...cells.map((cell) => make("td", "", cell)));
  }

  function drawGuess(guess) {
    const isConfirmed = test.confirmed.includes(guess);
    const toggle = () => {
      test.confirmed = isConfirmed ? test.confirmed.filter((each) => each !== guess) : [...test.confirmed, guess];
      draw(draft);
    };
    const badge = make("span", "badge", isConfirmed ? "confirmed" : "guess");
    return make("div", `guess ${isConfirmed ? "confirmed" : ""}`, badge, make("p", "", ...withCode(guess)), button(isConfirmed ? "Undo" : "Confirm", toggle));
  }

  function drawTolerance([output, tolerance]) {
    const choose = (choice) => {
      test.tolerances[output] = choice;
      preview();
    };
    return labelled(make("span", "", "How close ", make("code", "", output), " must be"), toleranceSelect(tolerance, output, choose));
  }

  function draw(found) {
    draft = found;
    const waiting = () => make("p", "faint", draft.problem ? "This appears when the problem above is solved." : "This appears when you have chosen a kernel or a template.");
    if (!test.worksheet) worksheets = draft.sheets.map((sheet) => sheet.worksheet).filter(Boolean);
    const chooseWorksheet = (worksheet) => startOver({ worksheet: worksheet || null });
    const which = worksheets.length && labelled("Sheet of the workbook", select([["", "All of them"], ...worksheets], test.worksheet, chooseWorksheet));
    refill(dataBox, which, ...draft.sheets.map(drawSheet), draft.pictures.length && make("div", "pictures", ...draft.pictures.map(drawThumbnail)));
    const table = draft.parameters.length && make("table", "bindings", ...draft.parameters.map(drawParameter));
    refill(bindings, draft.problem && problemBox(draft.problem), table || (!draft.problem && waiting()));
    refill(checks, ...(draft.guesses ? [...Object.entries(draft.tolerances).map(drawTolerance), ...draft.guesses.map(drawGuess)] : [waiting()]));
    fill(command, draft.guesses && commandLine(draft.command));
    for (const each of createButtons) each.disabled = !draft.guesses;
  }

  async function create(runs) {
    const spec = await post("new/create", await request());
    location.hash = linkTo(runs ? "suite" : "edit", { spec });
    if (runs) await startRun([spec]);
  }

  async function start() {
    sources = await get("new/sources");
    const limit = sources.max_upload;
    const templates = Object.keys(sources.templates).map((template) => [TEMPLATE + template, `Built-in template: ${template}`]);
    const code = fileChooser({ label: "Kernel or template", prompt: "Choose…", paths: sources.kernel_files, limit, extra: templates }, chooseSource);
    const paths = sources.data_files;
    const data = fileChooser({ label: "Sheet or picture", prompt: "None: make up the inputs", paths, limit, extra: [[TYPED, "Type or paste values"]] }, chooseData);
    const answers = fileChooser({ label: "Right answers", prompt: "In the same sheet, or none", paths, limit }, (expected) => startOver({ expected }));
    fill(
      element,
      step(1, "What to test", code, kernelBox),
      step(2, "Its inputs and right answers", data, gridBox, answers, dataBox),
      step(3, "What each parameter gets", bindings),
      step(4, "Tolerance and guesses", checks),
      step(5, "Create the test", make("div", "actions", labelled("Name", name), ...createButtons), command),
    );
    await preview();
  }

  const preview = latestOnly(async () => post("new/preview", await request()), draw);
  const previewSoon = debounced(preview, 500);
  name.oninput = () => {
    [test.name, isNamed] = [name.value.trim(), true];
    previewSoon();
  };
  start();
  return { element };
}
