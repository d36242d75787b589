// The screen of tests: specs and cases with their last status, and the chosen case beside them.

import { address, get, latestOnly } from "./api.js";
import { casePane } from "./case.js";
import { STATUS_WORDS, button, counted, empty, fill, keyHints, link, linkTo, refill, sentence, statusCount, withProperties } from "./elements.js";
import { startRun } from "./run_bar.js";

const ROWS_AT_A_TIME = 300;
const MOST_IN_OVERVIEW = 12;
const keyOf = ({ spec, id }) => JSON.stringify([spec, id]);
const hasFailed = (entry) => ["failed", "error"].includes(entry.status);
// Kept while other screens are shown.
const filter = { words: "", status: null };
const ticked = new Set();

/** What is shown while no case is chosen: the first cases that need attention. */
function drawOverview(cases) {
  const failed = cases.filter(hasFailed);
  const download = cases.some((entry) => entry.ended) && link("Download all results (.xlsx)", address("results.xlsx"));
  if (!failed.length) {
    const title = cases.every((entry) => entry.status === "passed") ? "Every case passed" : `${counted(cases.length, "case")} in this folder`;
    return empty(title, make("p", "", "Choose a case to see its values and what was found."), download);
  }
  const drawCard = ({ spec, id, status, why }) =>
    link(make("span", status, make("span", "badge", status), make("b", "", id), ...sentence(why)), linkTo("suite", { spec, id }), "card");
  const title = make("h2", "words", `${grouped(failed.length)} of ${counted(cases.length, "case")} ${failed.length > 1 ? "need" : "needs"} attention`);
  const others = failed.length > MOST_IN_OVERVIEW && make("p", "faint", `The list has ${grouped(failed.length - MOST_IN_OVERVIEW)} more.`);
  return make("div", "overview", make("div", "heading", title, download), ...failed.slice(0, MOST_IN_OVERVIEW).map(drawCard), others);
}

export function suiteScreen(parameters) {
  let [cases, chosen, limit] = [[], parameters, ROWS_AT_A_TIME];
  const [actions, statuses, list] = ["actions", "statuses", "list"].map((name) => make("div", name));
  const search = withProperties(make("input"), { type: "search", placeholder: "Search names, tags and findings", ariaLabel: "Search", value: filter.words });
  const pane = casePane();

  function matching() {
    const words = filter.words.toLowerCase().split(/\s+/);
    const textOf = (entry) => [entry.spec, entry.id, entry.why, ...entry.tags].join(" ").toLowerCase();
    return cases.filter((entry) => (!filter.status || entry.status === filter.status) && words.every((word) => textOf(entry).includes(word)));
  }

  function run(entries) {
    const specs = new Set(entries.map((entry) => entry.spec));
    const areWhole = cases.filter((entry) => specs.has(entry.spec)).length === entries.length;
    return entries.length && startRun([...specs], areWhole ? [] : entries.map(({ spec, id }) => [spec, id]));
  }

  function tickBox(entries, ariaLabel) {
    const checked = entries.every((entry) => ticked.has(keyOf(entry)));
    const onchange = () => {
      for (const entry of entries) ticked[checked ? "delete" : "add"](keyOf(entry));
      draw();
    };
    return withProperties(make("input"), { type: "checkbox", checked, ariaLabel, onchange });
  }

  function drawRow(entry) {
    const words = [STATUS_WORDS[entry.status], entry.warnings && counted(entry.warnings, "warning"), entry.is_outdated && "changed since"];
    const why = words.filter(Boolean).join(", ") + (entry.why && `: ${entry.why.replaceAll("`", "")}`);
    const anchor = link(make("span", "id", entry.id), linkTo("suite", { spec: entry.spec, id: entry.id }), "");
    anchor.append(make("span", "why", why));
    const row = make("div", `row ${entry.status}`, tickBox([entry], `Select ${entry.id}`), make("i", "dot"), anchor);
    return withProperties(row, { ariaCurrent: keyOf(entry) === keyOf(chosen) ? "true" : null });
  }

  function draw() {
    const shown = matching();
    const [failed, picked] = [cases.filter(hasFailed), cases.filter((entry) => ticked.has(keyOf(entry)))];
    const some = picked.length ? picked : shown.length < cases.length ? shown : [];
    refill(
      actions,
      button("Run all", () => startRun(), "primary", { disabled: !cases.length }),
      button("Run failed", () => run(failed), "", { disabled: !failed.length }),
      some.length > 0 && button(`Run ${grouped(some.length)} ${picked.length ? "selected" : "shown"}`, () => run(some)),
    );
    const chips = Object.keys(STATUS_WORDS).map((status) => {
      const count = cases.filter((entry) => entry.status === status).length;
      const toggle = () => {
        filter.status = filter.status === status ? null : status;
        draw();
      };
      return (count || filter.status === status) && button(statusCount(count, status), toggle, `chip ${status}`, { ariaPressed: filter.status === status });
    });
    refill(statuses, ...chips);
    const bySpec = Map.groupBy(shown, (entry) => entry.spec);
    const groups = [...Map.groupBy(shown.slice(0, limit), (entry) => entry.spec)].map(([spec, entries]) => {
      // A heading would only repeat the name of a spec's one case.
      if (entries.length === 1 && spec.replace(/\.\w+$/, "") === entries[0].id) return make("div", "group", drawRow(entries[0]));
      const edit = withProperties(link("Edit", linkTo("edit", { spec }), "button quiet"), { ariaLabel: `Edit ${spec}` });
      const heading = make("div", "spec", tickBox(bySpec.get(spec), `Select all of ${spec}`), make("span", "", spec), edit);
      return make("div", "group", heading, ...entries.map(drawRow));
    });
    const more = () => {
      limit += ROWS_AT_A_TIME;
      draw();
    };
    refill(
      list,
      ...groups,
      shown.length > limit && button(`Show more of the other ${grouped(shown.length - limit)}`, more, "quiet wide"),
      !shown.length && cases.length && make("p", "faint padded", "No case matches."),
    );
  }

  function showChosen() {
    const entry = cases.find((each) => keyOf(each) === keyOf(chosen)) ?? (chosen.spec && cases.find((each) => each.spec === chosen.spec));
    if (entry) return pane.show((chosen = entry), () => run([entry]));
    pane.showInstead(
      cases.length
        ? drawOverview(cases)
        : empty("There is no test here yet", make("p", "", "A test gives a kernel some inputs, and checks its answers."), link("Make the first test", "#new", "button primary")),
    );
  }

  function step(by) {
    const shown = matching();
    const next = shown[shown.findIndex((entry) => keyOf(entry) === keyOf(chosen)) + by];
    if (!next) return;
    history.replaceState(null, "", linkTo("suite", { spec: next.spec, id: next.id }));
    navigate(next);
  }

  function navigate(next) {
    chosen = next;
    showChosen();
    draw();
    list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  const refresh = latestOnly(
    () => get("suite"),
    (specs) => {
      cases = specs.flatMap(({ spec, cases }) => cases.map((entry) => ({ ...entry, spec })));
      showChosen();
      draw();
    },
  );
  search.oninput = () => {
    filter.words = search.value;
    draw();
  };
  fill(list, make("p", "faint padded", "Reading the specs…"));
  refresh();
  const side = make("aside", "", make("div", "toolbar", actions, search, statuses), list, keyHints({ "j k": "move", r: "run", "/": "search" }));
  const keys = { j: () => step(1), k: () => step(-1), "/": () => search.focus(), r: () => (chosen.id ? run([chosen]) : startRun()) };
  return { element: make("div", "panes", side, pane.element), refresh, navigate, keys };
}
