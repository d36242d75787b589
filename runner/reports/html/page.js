const run = JSON.parse(document.getElementById("data").textContent);
const WORST_FIRST = ["error", "failed", "xfailed", "skipped", "passed"];
const wordFor = (status) => run.words[status] ?? status;
const ROWS_AT_A_TIME = 200;

// One case

function showCase(entry) {
  const heading = make("h2", "", make("span", "badge", wordFor(entry.status)), entry.id);
  const tries = entry.tries && `${grouped(entry.tries)} ${entry.tries > 1 ? "tries" : "try"}`;
  const about = make("p", "faint", [entry.spec, tries, duration(entry.seconds)].filter(Boolean).join(" · "));
  const found = entry.entry && textBox("To repeat it with apply, add this under cases", entry.entry, "entry");
  const rerun = entry.rerun && textBox("To run it again", entry.rerun, "rerun");
  byId("case").replaceChildren(make("div", entry.status, heading, about, ...caseParts(entry, run.excerpts), found, rerun));
  byId("case").scrollTop = 0;
}

// Coverage

function drawListing({ name, totals, lines }) {
  const rows = lines.map(([line, text, state, remark]) => {
    const words = state === "not-run" ? "never ran" : remark;
    return make("div", state, make("span", "number", String(line)), text, words && make("em", "", words));
  });
  return make("div", "excerpt", make("div", "place", `${name}: ${totals}`), make("pre", "", ...rows));
}

function showCoverage() {
  const { totals, notes, files } = run.coverage;
  const remarks = [totals, ...notes].map((text) => make("p", "", ...withCode(text)));
  byId("cases").querySelector("[aria-current]")?.removeAttribute("aria-current");
  byId("case").replaceChildren(make("h2", "", "Coverage"), ...remarks, ...files.map(drawListing));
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
Object.assign(byId("coverage"), { hidden: !run.coverage, onclick: showCoverage });
byId("filter").oninput = showList;
showList();
