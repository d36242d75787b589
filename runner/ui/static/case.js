// The last result of one case: its findings, its pictures and all of its values.

import { address, get, latestOnly } from "./api.js";
import { STATUS_WORDS, button, commandLine, counted, empty, link, linkTo, refill, sentence } from "./elements.js";
import { valueTable } from "./value_table.js";

const MOST_VALUES_SHOWN_FIRST = 1000;

/** A finding, with the button that follows its advice. */
function drawAdvised(finding, found, { spec, id }, run) {
  const places = finding.places.map(([, number]) => found.page.excerpts[number]);
  const line = places.find(({ place }) => place.replace(/^\.\//, "").startsWith(`${spec}:`))?.line ?? "";
  const runOnCpu = () => {
    byId("device").value = "cpu";
    byId("device").onchange();
    run();
  };
  const controls = {
    review: found.has_goldens_to_review && link("Open the golden review", linkTo("review", { spec, id })),
    cpu: button("Run on the CPU", runOnCpu),
    edit: link("Open in the editor", linkTo("edit", { spec, line })),
  };
  const section = drawFinding(finding, found.page.excerpts);
  section.append(controls[finding.action] || "");
  return section;
}

/** A mismatch has its plot in its finding. For values that passed, one is drawn when it is asked for. */
function plotOnRequest(query) {
  const details = make("details", "", make("summary", "", "Plot"));
  const draw = async () => {
    const page = await get("plot", query);
    details.append(page ? drawPicture(page.findings[0].picture) : make("p", "faint", "These values are too many to plot, or are not real numbers."));
  };
  details.addEventListener("toggle", draw, { once: true });
  return details;
}

function drawTable(table, number, which, showsPicture) {
  const query = { ...which, table: number };
  const sides = ["expected", "got", "difference"].map((side) => [side, address("picture", { ...query, side })]);
  const size = table.shape.reduce((product, length) => product * length, 1);
  const verdict = table.wrong ? `${grouped(table.wrong)} of ${counted(size, "value")} wrong` : `${counted(size, "value")}, all right`;
  return make(
    "section",
    "",
    make("h3", "", "Values of ", make("code", "", table.name), make("span", "faint aside", verdict)),
    showsPicture && table.image && drawImage({ ...table.image, ...Object.fromEntries(sides) }),
    !table.wrong && !table.image && size > 1 && plotOnRequest(query),
    valueTable(query, size),
  );
}

function drawCase(found, { spec, id, is_awaited }, run) {
  const { page, tables } = found;
  const when = found.ended && new Date(found.ended * 1000).toLocaleString();
  const actions = make(
    "div",
    "actions",
    button("Run", run, "primary"),
    link("Edit", linkTo("edit", { spec })),
    tables.length && link("Download .xlsx", address("results.xlsx", { spec, id })),
  );
  const hasPicture = page?.findings.some((finding) => finding.image);
  const worstFirst = [...tables.entries()].sort(([, a], [, b]) => Boolean(b.wrong) - Boolean(a.wrong));
  const sections = (entries) => entries.map(([number, table]) => drawTable(table, number, { spec, id }, !(table.wrong && hasPicture)));
  const findings = (isMismatch) => page.findings.filter(({ kind }) => (kind === "mismatch") === isMismatch).map((finding) => drawAdvised(finding, found, { spec, id }, run));
  // A few rows say more than their plot, so they come before it.
  const isShort = ([, { wrong, shape }]) => wrong && shape.length < 2 && (shape[0] ?? 1) <= MOST_VALUES_SHOWN_FIRST;
  const parts = () => [
    ...page.remarks.map((remark) => make("p", "", ...sentence(remark))),
    ...findings(false),
    ...sections(worstFirst.filter(isShort)),
    ...findings(true),
    ...caseParts({ ...page, remarks: [], findings: [] }, page.excerpts),
    ...sections(worstFirst.filter((entry) => !isShort(entry))),
  ];
  return make(
    "div",
    found.status,
    make("div", "heading", make("h2", "", make("span", "badge", STATUS_WORDS[found.status]), id), actions),
    make("p", "faint", [spec, found.device, when && duration(page.seconds), when].filter(Boolean).join(" · ")),
    found.description && make("p", "", found.description),
    is_awaited && page && make("p", "notice", "It is being run again. This is its result from before."),
    !is_awaited && found.is_outdated && make("p", "notice", "Its spec, kernel, data or goldens have changed since this run. Run it again."),
    ...(page ? parts() : [empty(is_awaited ? "Waiting for its result…" : "This case has not run yet")]),
    page?.rerun && commandLine(page.rerun),
  );
}

export function casePane() {
  const element = make("main");
  let [shown, shownCase] = ["", ""];
  const load = latestOnly(
    (entry) => entry && get("case", { spec: entry.spec, id: entry.id }),
    (found, entry, run) => {
      if (!found) return;
      refill(element, drawCase(found, entry, run));
      if (shownCase !== (shownCase = entry.spec + entry.id)) element.scrollTop = 0;
    },
  );
  return {
    element,
    /** It is drawn again only if it changed, so that a run of other cases does not reset its viewers. */
    show(entry, run) {
      if (shown !== (shown = JSON.stringify(entry)) || entry.status === "error") load(entry, run);
    },
    showInstead(content) {
      load((shown = ""));
      refill(element, content);
    },
  };
}
