// A grid to type or paste values into. It grows by a row and a column as it fills.

import { button, refill, withProperties } from "./elements.js";

const MOST_CELLS = 5000;
const quoted = (cell) => (/[",;|\t\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);

/** It starts with `rows`, of which `header` has the names. `onchange` gets the text of a CSV file, or null if there are no values under the names. */
export function typedGrid(rows, onchange, delimiter = ",", header = 0) {
  const element = make("div", "grid typed");
  const note = make("p", "faint", "The blue row names the columns. You can paste cells from a spreadsheet.");
  const width = () => Math.max(1, ...rows.map((row) => (row?.findLastIndex(Boolean) ?? -1) + 1).filter(Boolean));
  const height = () => rows.findLastIndex((row) => row?.some(Boolean)) + 1;
  const table = (down, across, cell) => Array.from({ length: down }, (_, y) => Array.from({ length: across }, (_, x) => cell(rows[y]?.[x] ?? "", y, x)));
  const inputAt = (y, x) => element.querySelectorAll("tr")[y]?.querySelectorAll("input")[x];
  let drawnSize = "";

  function changed() {
    onchange(height() > 1 ? table(height(), width(), quoted).map((cells) => `${cells.join(delimiter)}\n`).join("") : null);
  }

  function paste(event, top, left) {
    const lines = event.clipboardData.getData("text/plain").trimEnd().split(/\r?\n/).map((line) => line.split("\t"));
    if (lines.flat().length < 2) return;
    event.preventDefault();
    if (lines.flat().length > MOST_CELLS) {
      note.textContent = `That is more than ${grouped(MOST_CELLS)} cells. Save them as a sheet, and choose that file instead.`;
      return;
    }
    // A table that brings its own names takes the place of the suggested ones.
    if (height() < 2 && !left && lines.length > 1 && lines[0].every((cell) => /^\p{L}/u.test(cell))) [top, rows.length] = [0, 0];
    lines.forEach((cells, y) => cells.forEach((cell, x) => ((rows[top + y] ??= [])[left + x] = cell.trim())));
    drawnSize = "";
    draw(top, left);
    changed();
  }

  function drawCell(value, y, x) {
    const input = withProperties(make("input"), { value, ariaLabel: `Row ${y + 1}, column ${x + 1}`, placeholder: y === header ? "Name" : "" });
    input.oninput = () => {
      (rows[y] ??= [])[x] = input.value;
      draw(y, x);
      changed();
    };
    input.onpaste = (event) => paste(event, y, x);
    input.onkeydown = ({ key }) => inputAt(y + { Enter: 1, ArrowDown: 1, ArrowUp: -1 }[key], x)?.focus();
    return make("td", "", input);
  }

  function draw(y, x) {
    const size = [Math.max(5, height() + 1), Math.max(2, width() + 1)];
    if (drawnSize === (drawnSize = String(size))) return;
    refill(element, make("table", "", ...table(...size, drawCell).map((cells, y) => make("tr", y === header ? "header" : "", ...cells))));
    const input = inputAt(y, x);
    input?.focus();
    input?.setSelectionRange(input.value.length, input.value.length);
  }

  draw();
  return make("div", "", element, note);
}

/** Edits the sheet at `path`. `use` gets a new file, since specrun never overwrites a sheet. */
export function sheetEditor(sheet, path, use, cancel) {
  let text = null;
  const name = path.split("/").at(-1);
  const done = button("Use these values", () => use(new File([text], name.replace(/-\d{1,2}(?=\.\w+$)/, ""))), "primary", { disabled: true });
  // Each row keeps its number and the file its delimiter, so that every other cell is read as before.
  const rows = [];
  for (const { number, cells } of sheet.rows) rows[number - 1] = cells.map((cell) => cell.text);
  const header = (sheet.rows.find(({ kind }) => kind === "header")?.number ?? 0) - 1;
  const grid = typedGrid(rows, (typed) => (done.disabled = !(text = typed)), sheet.delimiter, header);
  return make("div", "sheet-editor", make("div", "actions", done, button("Cancel", cancel), make("span", "faint", `${name} stays as it is.`)), grid);
}
