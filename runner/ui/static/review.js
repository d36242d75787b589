// The golden review: a queue of outputs to accept or reject.

import { get, latestOnly, post } from "./api.js";
import { ask, button, commandLine, counted, debounced, empty, fill, focusMain, keyHints, link, linkTo, refill, sentence, showChosenRow, withProperties } from "./elements.js";
import { startRun } from "./run_bar.js";

const COLORS = { new: "fresh", changed: "failed", stale: "xfailed", restored: "xfailed", unused: "skipped" };
const MEANINGS = {
  new: "There is no golden yet. Accept these values if they are right, and later runs must match them.",
  changed: "The inputs are the same, but the values differ from the golden. Accept them only if the change was meant.",
  stale: "The golden no longer applies. Accept these values only if the kernel is known to be right.",
  restored: "The golden's file is damaged, and these values would replace it.",
  unused: "Accepting deletes them.",
};

function drawGolden(page) {
  const [finding] = page.findings;
  const { title, image, picture, detail } = finding;
  if (!page.is_alone) return drawFinding({ ...finding, kind: "" }, page.excerpts, ["Golden", "New"]);
  const values = image ? drawImage(image, ["", "New"], true) : picture && drawPicture(picture, ["", "New"], true);
  return make("section", "", make("h3", "", ...withCode(title)), values, make("pre", "", detail));
}

const showWaiting = ({ items }) => (byId("waiting").textContent = items.filter((item) => !item.is_rejected).length || "");

/** Shows the length of the queue beside the screen's name. If it cannot be read, the screen itself says why. */
export const countWaiting = debounced(latestOnly(() => get("review").catch(() => ({ items: [] })), showWaiting), 500);

/** `spec` and `id` name the case whose output is shown first. */
export function reviewScreen({ spec, id }) {
  let [queue, chosen, shown, isBusy] = [{ items: [], notes: [], undo: "" }, null, null, false];
  const [actions, list, heading, values, inBulk] = [make("div", "actions"), make("div", "list"), make("div"), make("div"), make("div")];
  const decided = withProperties(make("p", "faint"), { role: "status" });
  const ticked = new Set();
  const waiting = () => queue.items.filter((item) => !item.is_rejected);
  const inOrder = () => [...waiting(), ...queue.items.filter((item) => item.is_rejected)];

  async function change(action, items = []) {
    if (isBusy) return;
    isBusy = true;
    try {
      await post(`review/${action}`, action === "undo" ? {} : { names: items.map((item) => item.name) });
      const later = waiting().slice(waiting().findIndex((item) => item.name === chosen) + 1);
      chosen = later.find((item) => !items.includes(item))?.name;
      ticked.clear();
    } finally {
      await refresh().finally(() => (isBusy = false));
    }
  }

  async function changeMany(action) {
    const items = ticked.size ? queue.items.filter((item) => ticked.has(item.name)) : waiting();
    const unused = items.filter((item) => item.status === "unused").length;
    const warning = [make("h3", "", `Accept ${counted(items.length, "output")}?`), make("p", "", `This deletes the files of ${counted(unused, "unused golden")}.`)];
    if (action === "accept" && unused && (await ask(warning, ["Cancel", "Accept"])) !== "Accept") return;
    if (items.length) await change(action, items);
  }

  function drawRow(item) {
    const onchange = () => {
      if (!ticked.delete(item.name)) ticked.add(item.name);
      draw();
    };
    const tick = withProperties(make("input"), { type: "checkbox", checked: ticked.has(item.name), ariaLabel: `Select ${item.output} of ${item.id}`, onchange });
    const label = make("button", "", make("span", "id", `${item.id} · ${item.output}`), make("span", "why", item.status + (item.is_rejected ? ", rejected" : "")));
    label.onclick = () => choose(item);
    return withProperties(make("div", `row ${COLORS[item.status]}`, tick, make("i", "dot"), label), { ariaCurrent: item.name === chosen ? "true" : null });
  }

  function drawHeading(item) {
    const buttons = [
      button(item.status === "unused" ? "Delete" : "Accept", () => change("accept", [item]), "primary"),
      button(item.status === "unused" ? "Keep" : "Reject", () => change("reject", [item]), "", { disabled: item.is_rejected }),
    ];
    return make(
      "div",
      COLORS[item.status],
      make("div", "heading", make("h2", "", make("span", "badge", item.status), `${item.id} · ${item.output}`), make("div", "actions", ...buttons)),
      item.spec && make("p", "faint", link(item.spec, linkTo("suite", { spec: item.spec, id: item.id }), "")),
      item.status !== "new" && make("p", "detail", ...sentence(item.about)),
      make("p", "faint", MEANINGS[item.status]),
      item.is_rejected && make("p", "notice", "You rejected this, so the golden is unchanged."),
      commandLine(item.command),
    );
  }

  function draw() {
    const item = queue.items.find((each) => each.name === chosen) ?? waiting()[0];
    const [rejected, which] = [queue.items.filter((each) => each.is_rejected), ticked.size ? `${grouped(ticked.size)} selected` : "all"];
    chosen = item?.name;
    const disabled = !ticked.size && !waiting().length;
    refill(
      actions,
      button(`Accept ${which}`, () => changeMany("accept"), "", { disabled }),
      button(`Reject ${which}`, () => changeMany("reject"), "", { disabled }),
      button("Undo", () => change("undo"), "", { disabled: !queue.undo }),
    );
    fill(decided, ...withCode(queue.undo && `Undo takes back ${queue.undo}.`));
    refill(inBulk, waiting().length > 1 && commandLine(queue.command));
    showWaiting(queue);
    refill(
      list,
      make("div", "spec", `${grouped(waiting().length)} to review`),
      ...waiting().map(drawRow),
      rejected.length && make("div", "spec", `${grouped(rejected.length)} rejected`),
      ...rejected.map(drawRow),
      ...queue.notes.map((note) => make("p", "faint padded", ...sentence(note))),
    );
    const explanation = make("p", "", "A golden is a recorded output that later runs must match. New and changed ones appear here after a run.");
    refill(heading, item ? drawHeading(item) : empty("Nothing to review", explanation, button("Run all tests", () => startRun(), "primary")));
    if (shown !== (shown = chosen)) {
      fill(values);
      showValues(chosen);
    }
  }

  function choose(item, takesFocus = false) {
    chosen = item?.name ?? chosen;
    draw();
    showChosenRow(list, takesFocus);
  }

  const showValues = latestOnly(
    (name) => (name ? get("review/item", { name }) : []),
    (pages) => fill(values, ...pages.map(drawGolden)),
  );
  const refresh = latestOnly(
    () => get("review"),
    (found) => {
      queue = found;
      if (chosen === null) chosen = waiting().find((item) => item.spec === spec && item.id === id)?.name;
      for (const name of ticked) if (!queue.items.some((item) => item.name === name)) ticked.delete(name);
      const before = shown;
      draw();
      if (shown !== before) showChosenRow(list, list.contains(document.activeElement));
    },
  );
  const step = (by) => choose(inOrder()[inOrder().findIndex((item) => item.name === chosen) + by], true);
  // A key that is held down must not decide on outputs that nobody has seen.
  const decide = (action) => (event) => chosen && !event.repeat && change(action, queue.items.filter((item) => item.name === chosen));
  const keys = {
    j: () => step(1),
    k: () => step(-1),
    o: focusMain,
    x: () => list.querySelector("[aria-current] input")?.click(),
    a: decide("accept"),
    r: decide("reject"),
    u: () => queue.undo && change("undo"),
  };
  fill(list, make("p", "faint padded", "Reading the queue…"));
  refresh();
  const side = make("aside", "", make("div", "toolbar", actions, decided), list, inBulk, keyHints({ "j k": "move", o: "open", x: "tick", a: "accept", r: "reject", u: "undo" }));
  return { element: make("div", "panes", side, make("main", "", heading, values)), refresh, keys };
}
