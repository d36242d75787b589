const run = JSON.parse(document.getElementById("data").textContent);
const WORST_FIRST = ["error", "failed", "xfailed", "skipped", "passed"];
const wordFor = (status) => run.words[status] ?? status;
const ROWS_AT_A_TIME = 200;

// One case

function drawExcerpt([remark, number]) {
  const excerpt = run.excerpts[number];
  const lines = excerpt.lines.map(([line, before, marked, after]) =>
    make("div", line === excerpt.line ? "at-fault" : "", make("span", "number", String(line)), before, marked && make("mark", "", marked), after),
  );
  const heading = make("div", "place", excerpt.place, remark && `: ${remark}`);
  return make("div", "excerpt", heading, make("pre", "", ...lines));
}

function drawFinding({ kind, title, detail, mend, places, picture, image }) {
  const leftOut = "This page has too many pictures to include this one. Run the case alone to see it.";
  return make(
    "section",
    "",
    make("h3", "", make("span", "badge", kind), ...withCode(title)),
    image ? drawImage(image) : picture === true ? make("p", "faint", leftOut) : picture && drawPicture(picture),
    detail && make("pre", "", detail),
    ...places.map(drawExcerpt),
    mend && make("p", "mend", ...withCode(mend)),
  );
}

function showCase(entry) {
  const box = (title, text, id) => make("section", "", make("h3", "", title), Object.assign(make("pre", "box", text), { id }));
  const parts = [
    make("h2", "", make("span", "badge", wordFor(entry.status)), entry.id),
    make("p", "faint", `${entry.spec} · ${duration(entry.seconds)}`),
    ...entry.remarks.map((remark) => make("p", "", ...withCode(remark))),
    ...entry.findings.map(drawFinding),
    make("div", "warning", ...entry.warnings.map((each) => drawFinding({ ...each, kind: `warning: ${each.kind}` }))),
    entry.printed && box("Printed by the kernels", entry.printed, "printed"),
    entry.rerun && box("To run it again", entry.rerun, "rerun"),
  ];
  byId("case").replaceChildren(make("div", entry.status, ...parts));
  byId("case").scrollTop = 0;
}

// The list of cases

const cases = run.cases
  .map((entry) => {
    const words = [entry.id, entry.spec, ...[...entry.findings, ...entry.warnings].flatMap(({ kind, title }) => [kind, title])];
    return { ...entry, words: words.join(" ").toLowerCase() };
  })
  .sort((a, b) => WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status));
let onlyStatus = null;

function drawRow(entry) {
  const why = entry.findings[0]?.title ?? (entry.warnings[0] && `warning: ${entry.warnings[0].title}`) ?? entry.remarks[0];
  const text = why ? `${wordFor(entry.status)}: ${why.replaceAll("`", "")}` : wordFor(entry.status);
  const row = make("button", `row ${entry.status}`, make("span", "id", entry.id), make("span", "why", text));
  row.onclick = () => {
    byId("cases").querySelector("[aria-current]")?.removeAttribute("aria-current");
    row.setAttribute("aria-current", "true");
    showCase(entry);
  };
  return row;
}

function addRows(entries) {
  byId("cases").append(...entries.slice(0, ROWS_AT_A_TIME).map(drawRow));
  const rest = entries.slice(ROWS_AT_A_TIME);
  if (!rest.length) return;
  const more = Object.assign(make("button", "", `Show more of the other ${grouped(rest.length)}`), { id: "more" });
  more.onclick = () => {
    more.remove();
    addRows(rest);
  };
  byId("cases").append(more);
}

function showList() {
  const keywords = byId("filter").value.toLowerCase().split(/\s+/);
  const hasStatus = (entry) => (onlyStatus === "warning" ? entry.warnings.length : entry.status === onlyStatus);
  const fits = (entry) => (!onlyStatus || hasStatus(entry)) && keywords.every((word) => entry.words.includes(word));
  byId("cases").replaceChildren();
  byId("case").replaceChildren(make("p", "faint", "No case to show."));
  addRows(cases.filter(fits));
  byId("cases").querySelector(".row")?.click();
}

function drawStatus([status, count]) {
  const button = make("button", status, `${grouped(count)} ${["error", "warning"].includes(status) && count > 1 ? `${status}s` : wordFor(status)}`);
  button.onclick = () => {
    onlyStatus = onlyStatus === status ? null : status;
    for (const other of byId("statuses").children) other.setAttribute("aria-pressed", other.className === onlyStatus);
    showList();
  };
  return button;
}

byId("statuses").append(...[...run.summary, ["warning", run.warnings]].filter(([, count]) => count).map(drawStatus));
byId("about").append([run.device, duration(run.seconds)].filter(Boolean).join(" · "));
Object.assign(byId("message"), { textContent: run.message, hidden: !run.message });
byId("filter").oninput = showList;
showList();
