// The first step of a new test: which kernel or template, and how to compile it.

import { fill, labelled, problemBox, refill, select, textInput, withProperties } from "./elements.js";
import { drawMistake } from "./explanations.js";
import { fileChooser } from "./file_chooser.js";

const TEMPLATE = "template:";

/** It changes `test`. `startOver` is for a change of the kernel itself, and `previewSoon` for what is typed. */
export function kernelStep(test, { startOver, previewSoon }) {
  let sources;
  const [choice, folders, problem] = [make("div"), make("span", "actions"), make("div")];
  const typeInto = (key) => (text) => previewSoon(Object.assign(test, { [key]: text }));
  const macros = textInput({ placeholder: "Such as TILE=16 USE_FAST_PATH" }, typeInto("macros"));
  const settings = make("details", "", make("summary", "", "Compiler settings"), labelled("Macros", macros), make("div", "field", make("span", "", "Folders of headers"), folders));
  const chooser = fileChooser("Kernel or template", "Choose…", (value) => {
    const template = value?.startsWith(TEMPLATE) ? value.slice(TEMPLATE.length) : null;
    return startOver({ template, file: template ? null : value, kernel: null, formula: null });
  });

  function drawFolder(folder) {
    const onchange = () => startOver({ include: test.include.includes(folder) ? test.include.filter((each) => each !== folder) : [...test.include, folder] });
    return make("label", "", withProperties(make("input"), { type: "checkbox", checked: test.include.includes(folder), onchange }), folder === "." ? "This folder" : folder);
  }

  function offer(found) {
    sources = found;
    chooser.offer([...sources.kernel_files, ...Object.keys(sources.templates).map((name) => [TEMPLATE + name, `Built-in template: ${name}`])]);
    refill(folders, ...sources.header_folders.map(drawFolder), !sources.header_folders.length && make("span", "faint", "There are no headers here."));
  }

  function draw({ kernels, kernel, kernel_problem }, formulaMistakes) {
    const template = sources.templates[test.template];
    const chooseKernel = (name) => startOver({ kernel: name.trim() || null });
    // A C++ template may need its arguments typed after its name.
    const isTyped = kernels.length && (kernel_problem || !kernels.includes(kernel));
    const typed = withProperties(make("input"), { value: kernel ?? "", onchange: () => chooseKernel(typed.value) });
    const formula = textInput({ placeholder: "Such as price * quantity", value: test.formula ?? "", ariaInvalid: formulaMistakes.length ? "true" : null }, typeInto("formula"));
    refill(
      choice,
      isTyped ? labelled("Kernel", typed) : kernels.length > 1 && labelled("Kernel", select(kernels, kernel, chooseKernel)),
      template && make("p", "faint", ...withCode(template.about)),
      template?.has_formula && labelled("Formula", formula),
      ...formulaMistakes.map(drawMistake),
      template?.has_formula && make("p", "faint", "Use the names of your columns in small letters, or ", make("code", "", "pixel"), " for a picture."),
    );
    settings.hidden = !test.file || test.file.endsWith(".py");
    if (kernel_problem) settings.open = true;
    fill(problem, kernel_problem && problemBox(kernel_problem));
  }

  settings.hidden = true;
  return { parts: [chooser.element, choice, settings, problem], offer, draw, take: chooser.take };
}
