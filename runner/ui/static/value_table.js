// Every compared value of an output. The server sends one page of rows at a time.

import { get, latestOnly } from "./api.js";
import { button, fill, refill, select, withProperties } from "./elements.js";

const ORDERS = [["true", "Failures first"], ["false", "In order"]];

export function valueTable(query, size) {
  const view = { start: 0, failures_first: "true" };
  const [tools, box] = [make("div", "actions"), withProperties(make("div", "grid"), { tabIndex: 0 })];

  function draw({ headings, rows, total, per_page }) {
    const last = Math.floor((total - 1) / per_page) * per_page;
    const go = (text, start) => button(text, () => load({ start }), "", { disabled: start === view.start });
    const jump = withProperties(make("input", "narrow"), { type: "number", min: 1, max: total, placeholder: "Go to row", ariaLabel: "Go to row" });
    jump.onchange = () => load({ start: Math.min(total, Math.max(1, Math.floor(jump.valueAsNumber) || 1)) - 1 });
    const paging = [go("First", 0), go("Previous", Math.max(0, view.start - per_page)), go("Next", Math.max(view.start, Math.min(last, view.start + per_page))), go("Last", last), jump];
    const kept = total < size ? " that were kept, wrong ones first" : "";
    refill(
      tools,
      select(ORDERS, view.failures_first, (failures_first) => load({ failures_first, start: 0 }), "Order of the rows"),
      ...(total > per_page ? paging : []),
      total && make("span", "faint", `Rows ${grouped(view.start + 1)} to ${grouped(view.start + rows.length)} of ${grouped(total)}${kept}`),
    );
    const drawRow = (cells) => make("tr", cells.at(-1) === "FAIL" ? "wrong" : "", ...cells.map((cell) => make("td", "", cell)));
    const head = make("thead", "", make("tr", "", ...headings.map((heading) => make("th", "", heading))));
    fill(box, make("table", "values", head, make("tbody", "", ...rows.map(drawRow))));
    box.scrollTop = 0;
  }

  const load = latestOnly((change) => get("rows", { ...query, ...Object.assign(view, change) }), draw);
  load();
  return make("div", "", tools, box);
}
