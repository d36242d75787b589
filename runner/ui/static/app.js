// Shows the screen that the address names, and tells it when files or results change.
// A screen is a function that returns its `element`, and optionally `refresh`, `navigate` and `keys`.

import { Refusal, get } from "./api.js";
import { editorScreen } from "./editor.js";
import { ask, problemBox } from "./elements.js";
import { newTestScreen } from "./new_test.js";
import { reviewScreen } from "./review.js";
import { showRun } from "./run_bar.js";
import { suiteScreen } from "./suite.js";

const SCREENS = { suite: suiteScreen, review: reviewScreen, new: newTestScreen, edit: editorScreen };
const POLL_MILLISECONDS = 400;
let current = {};

function route() {
  const [given, query] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(SCREENS, given) ? given : "suite";
  const parameters = Object.fromEntries(new URLSearchParams(query));
  for (const tab of document.querySelectorAll("header nav a")) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
  if (current.name === name && current.navigate) return current.navigate(parameters);
  current = { name, ...SCREENS[name](parameters) };
  byId("screen").replaceChildren(current.element);
}

async function poll(before) {
  const state = await get("state").catch(() => null);
  const summary = state ? JSON.stringify(state) : before;
  byId("offline").hidden = Boolean(state);
  try {
    if (summary !== before) {
      showRun(state.run);
      if (before) await current.refresh?.(state);
    }
  } finally {
    setTimeout(poll, POLL_MILLISECONDS, summary);
  }
}

addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  ask([problemBox(event.reason.page)]);
});

addEventListener("keydown", (event) => {
  const isControl = event.ctrlKey || event.metaKey;
  const isTyping = event.target.matches("input:not([type=checkbox]), select, textarea");
  const action = current.keys?.[isControl ? `Control+${event.key}` : event.key];
  if (!action || event.altKey || byId("dialog").open || (isTyping && !isControl)) return;
  event.preventDefault();
  action(event);
});

const about = await get("about");
byId("folder").textContent = about.folder;
byId("device").append(...Object.entries(about.devices).map(([value, text]) => new Option(text, value)));
byId("device").value = about.device;
addEventListener("hashchange", route);
await poll();
route();
