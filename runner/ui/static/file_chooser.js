// Chooses a file: from the folder, from this computer, or by dropping it.

import { upload } from "./api.js";
import { button, fill, select, withProperties } from "./elements.js";

/** A box that takes a file from this computer, by a drop or by its button. */
export function dropZone(label, onfile, ...parts) {
  const input = withProperties(make("input"), { type: "file", hidden: true, ariaLabel: `Upload: ${label}` });
  input.onchange = () => {
    const [file] = input.files;
    input.value = "";
    return file && onfile(file);
  };
  const zone = make("div", "drop", make("span", "label", label), ...parts, button("Browse…", () => input.click()), input);
  zone.ondragover = zone.ondragleave = zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop" && event.dataTransfer.files.length) onfile(event.dataTransfer.files[0]);
  };
  return zone;
}

/** `onchange` gets the file's path on the server, or null. `offer` sets the options of the list. */
export function fileChooser(label, prompt, onchange) {
  const list = select([], "", (path) => onchange(path || null), label);
  const uploaded = [];
  let offered = [];

  function offer(options = offered, value = list.value) {
    // What is chosen stays in the list, even if its file is gone.
    const all = new Map([["", prompt], ...(offered = options).map((each) => (Array.isArray(each) ? each : [each, each])), ...uploaded]);
    if (!all.has(value)) all.set(value, value);
    fill(list, ...[...all].map(([each, text]) => new Option(text, each)));
    list.value = value;
  }

  async function choose(value) {
    offer(offered, value);
    await onchange(value);
  }

  async function take(file) {
    const path = await upload(file);
    uploaded.push([path, file.name]);
    await choose(path);
  }

  return { element: dropZone(label, take, list, make("span", "faint", "or drop a file here")), offer, choose, take };
}
