// Shows the screen that the address names, and tells it when files or results change.
// A screen is a function that returns its `element`, and optionally `navigate`, `keys` and `drop`.
// Its `followFiles` is called when files change, and its `refresh` also when a run goes on.

import { Refusal, about, get } from "./api.js";
import { editorScreen } from "./editor.js";
import { ask, focusMain, problemBox } from "./elements.js";
import { newTestScreen } from "./new_test.js";
import { countWaiting, reviewScreen } from "./review.js";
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

/** `before` is the state that the last call found, which is null if the server did not answer. */
async function poll(before) {
  const state = await get("state").catch(() => null);
  byId("offline").hidden = Boolean(state);
  try {
    if (state && JSON.stringify(state) !== JSON.stringify(before)) {
      showRun(state.run);
      if (current.name !== "review" && (!state.run || state.run.ended)) countWaiting();
      await current.refresh?.();
      if (state.version !== before?.version) await current.followFiles?.();
    }
  } finally {
    setTimeout(poll, POLL_MILLISECONDS, state);
  }
}

addEventListener("unhandledrejection", (event) => {
  if (!(event.reason instanceof Refusal)) return;
  event.preventDefault();
  ask([problemBox(event.reason.page)]);
});

// By itself, a browser would leave the page to show a file that is dropped beside its target.
addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("drop", (event) => {
  if (event.defaultPrevented || !event.dataTransfer.files.length) return;
  event.preventDefault();
  current.drop?.([...event.dataTransfer.files]);
});

addEventListener("keydown", (event) => {
  const isControl = event.ctrlKey || event.metaKey;
  const isTyping = event.target.matches("input:not([type=checkbox]), select, textarea");
  // In a list, the arrows move as `j` and `k` do. Anywhere else they scroll.
  const key = (event.target.closest(".list") && { ArrowDown: "j", ArrowUp: "k" }[event.key]) || event.key;
  const action = current.keys?.[isControl ? `Control+${key}` : key];
  if (!action || event.altKey || byId("dialog").open || (isTyping && !isControl)) return;
  event.preventDefault();
  action(event);
});

byId("folder").textContent = about.folder;
byId("device").append(...Object.entries(about.devices).map(([value, text]) => new Option(text, value)));
const chosenDevice = sessionStorage.getItem("device");
byId("device").value = Object.hasOwn(about.devices, chosenDevice) ? chosenDevice : about.device;
byId("device").onchange = () => sessionStorage.setItem("device", byId("device").value);
byId("skip").onclick = () => focusMain();
addEventListener("hashchange", route);
await poll();
route();
