// The tabs beside the editor's form: the YAML, and each sheet or picture that the spec names.

import { drawSheet, drawThumbnail } from "./data_views.js";
import { button, fill, problemBox, refill, withProperties } from "./elements.js";
import { dropZone } from "./file_chooser.js";
import { sheetEditor } from "./typed_grid.js";

/** `replace(written, file)` makes the spec use an uploaded file in place of the one whose name is `written`. */
export function fileTabs(yaml, replace) {
  let [files, chosen] = [[], null];
  const [tabs, view] = [make("div", "tabs"), make("div", "file")];

  function editValues({ written, sheet }) {
    fill(view, sheetEditor(sheet, written, (file) => replace(written, file), draw));
    view.querySelector("input").focus();
  }

  function draw() {
    const file = files[chosen];
    const choose = (number) => () => draw((chosen = number));
    const tab = (title, number) => button(title, choose(number), "tab", { ariaPressed: file === files[number] });
    refill(tabs, tab("YAML", null), ...files.map((each, number) => tab(each.title, number)));
    [yaml.hidden, view.hidden] = [Boolean(file), !file];
    if (!file) return;
    const edit = file.sheet?.is_editable && button("Edit the values", () => editValues(file));
    const zone = dropZone("Use another file", (other) => replace(file.written, other), make("span", "faint wide", "Drop it here"), edit);
    fill(view, zone, file.problem && problemBox(file.problem), file.sheet && drawSheet(file.sheet), file.picture && drawThumbnail(file.picture));
  }

  draw();
  return {
    element: withProperties(make("div", "files", tabs, yaml, view), { ariaLabel: "The spec and its files", role: "group" }),
    show: (found) => JSON.stringify(found) !== JSON.stringify(files) && draw((files = found)),
    showYaml: () => draw((chosen = null)),
  };
}
