// Chooses a file: from the folder, from this computer, or by dropping it.

import { Refusal, upload } from "./api.js";
import { button, select, withProperties } from "./elements.js";

/** `onchange` gets the file's path on the server, or null. `extra` are more options for the list. */
export function fileChooser({ label, prompt, paths, limit, extra = [] }, onchange) {
  const list = select([["", prompt], ...paths, ...extra], "", (path) => onchange(path || null), label);
  const input = withProperties(make("input"), { type: "file", hidden: true, ariaLabel: `Upload: ${label}` });

  async function take(file) {
    if (!file) return;
    if (file.size > limit) {
      const mend = "Copy it into the folder yourself, and then choose it from the list.";
      throw new Refusal({ findings: [{ title: `\`${file.name}\` is larger than ${limit / 2 ** 20} MiB`, mend, places: [] }] });
    }
    const path = await upload(file);
    list.append(new Option(file.name, path));
    input.value = "";
    onchange((list.value = path));
  }

  input.onchange = () => take(input.files[0]);
  const zone = make("div", "drop", make("span", "label", label), list, make("span", "faint", "or drop a file here"), button("Browse…", () => input.click()), input);
  zone.ondragover = zone.ondragleave = zone.ondrop = (event) => {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") take(event.dataTransfer.files[0]);
  };
  return zone;
}
