// A grid to type or paste values into. It grows by a row and a column as it fills.

import { refill, withProperties } from "./elements.js";

const MOST_CELLS = 5000;
const quoted = (cell) => (/[",;|\t\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);

/** It starts with `rows`. `onchange` gets the text of a CSV file, or null if there are no values under the names. */
export function typedGrid(rows, onchange, delimiter = ",") {
  const element = make("div", "grid typed");
  const note = make("p", "faint", "Name each column in the first row. You can paste cells from a spreadsheet.");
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
    lines.forEach((cells, y) => cells.forEach((cell, x) => ((rows[top + y] ??= [])[left + x] = cell.trim())));
    drawnSize = "";
    draw(top, left);
    changed();
  }

  function drawCell(value, y, x) {
    const input = withProperties(make("input"), { value, ariaLabel: `Row ${y + 1}, column ${x + 1}`, placeholder: y ? "" : "Name" });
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
    refill(element, make("table", "", ...table(...size, drawCell).map((cells) => make("tr", "", ...cells))));
    const input = inputAt(y, x);
    input?.focus();
    input?.setSelectionRange(input.value.length, input.value.length);
  }

  draw();
  return make("div", "", element, note);
}
