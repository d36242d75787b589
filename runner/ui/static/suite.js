// The screen of tests: specs and cases with their last status, and the chosen case beside them.

import { address, get, latestOnly } from "./api.js";
import { casePane } from "./case.js";
import { STATUS_WORDS, button, counted, empty, fill, focusMain, keyHints, link, linkTo, refill, sentence, showChosenRow, statusCount, withProperties } from "./elements.js";
import { isAwaited, startRun } from "./run_bar.js";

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
    return empty(title, make("p", "", download ? "Choose a case to see its values." : "Click Run all, or choose a case."), download);
  }
  const drawCard = ({ spec, id, status, why }) =>
    link(make("span", status, make("span", "badge", status), make("b", "", id), ...sentence(why)), linkTo("suite", { spec, id }), "card");
  const title = make("h2", "words", `${grouped(failed.length)} of ${counted(cases.length, "case")} ${failed.length > 1 ? "need" : "needs"} attention`);
  const others = failed.length > MOST_IN_OVERVIEW && make("p", "faint", `The list has ${grouped(failed.length - MOST_IN_OVERVIEW)} more.`);
  return make("div", "overview", make("div", "heading", title, download), ...failed.slice(0, MOST_IN_OVERVIEW).map(drawCard), others);
}

export function suiteScreen(parameters) {
  let [cases, chosen, limit, running] = [[], parameters, ROWS_AT_A_TIME, null];
  const [actions, statuses, list] = ["actions", "statuses", "list"].map((name) => make("div", name));
  const search = withProperties(make("input"), { type: "search", placeholder: "Search names, tags and findings", ariaLabel: "Search", value: filter.words });
  const pane = casePane();
  const picked = () => cases.filter((entry) => ticked.has(keyOf(entry)));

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
    const stage = entry.is_awaited && (entry === running ? "running" : "waiting");
    const why = stage || words.filter(Boolean).join(", ") + (entry.why && `: ${entry.why.replaceAll("`", "")}`);
    const anchor = link(make("span", "id", entry.id), linkTo("suite", { spec: entry.spec, id: entry.id }), "");
    anchor.append(make("span", "why", why));
    const row = make("div", `row ${stage || entry.status}`, tickBox([entry], `Select ${entry.id}`), make("i", "dot"), anchor);
    return withProperties(row, { ariaCurrent: keyOf(entry) === keyOf(chosen) ? "true" : null });
  }

  function draw() {
    const shown = matching();
    // Results come in the order of the cases.
    running = cases.find((entry) => entry.is_awaited);
    limit = Math.max(limit, shown.findIndex((entry) => keyOf(entry) === keyOf(chosen)) + 1);
    const failed = cases.filter(hasFailed);
    const some = picked().length ? picked() : shown.length < cases.length ? shown : [];
    refill(
      actions,
      button("Run all", () => startRun(), "primary", { disabled: !cases.length }),
      button("Run failed", () => run(failed), "", { disabled: !failed.length }),
      some.length > 0 && button(`Run ${grouped(some.length)} ${picked().length ? "selected" : "shown"}`, () => run(some)),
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

  function step(by, from = matching().findIndex((entry) => keyOf(entry) === keyOf(chosen))) {
    const next = matching()[from + by];
    if (!next) return;
    history.replaceState(null, "", linkTo("suite", { spec: next.spec, id: next.id }));
    navigate(next, true);
  }

  function navigate(next, takesFocus = false) {
    chosen = next;
    showChosen();
    draw();
    showChosenRow(list, takesFocus);
  }

  const refresh = latestOnly(
    () => get("suite"),
    (specs) => {
      const isFirst = !cases.length;
      cases = specs.flatMap(({ spec, cases }) => cases.map((entry) => ({ ...entry, spec, is_awaited: isAwaited({ ...entry, spec }) })));
      showChosen();
      draw();
      if (isFirst) showChosenRow(list);
    },
  );
  search.oninput = () => {
    filter.words = search.value;
    draw();
  };
  search.onkeydown = (event) => {
    if (!["Enter", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    step(1, -1);
  };
  fill(list, make("p", "faint padded", "Reading the specs…"));
  refresh();
  const side = make("aside", "", make("div", "toolbar", actions, search, statuses), list, keyHints({ "j k": "move", o: "open", x: "tick", r: "run", e: "edit", "/": "search" }));
  const keys = {
    j: () => step(1),
    k: () => step(-1),
    o: focusMain,
    x: () => list.querySelector("[aria-current] input")?.click(),
    r: () => run(picked().length ? picked() : chosen.id ? [chosen] : matching()),
    e: () => chosen.spec && (location.hash = linkTo("edit", { spec: chosen.spec })),
    "/": () => search.focus(),
  };
  return { element: make("div", "panes", side, pane.element), refresh, navigate, keys };
}
