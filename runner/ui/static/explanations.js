// What specrun says about a spec that has not run: its mistakes, and what it will do.

import { sentence } from "./elements.js";

export const drawMistake = ({ title, detail, mend }) =>
  make("div", "mistake", make("b", "", ...sentence(title)), detail && make("pre", "", detail), mend && make("p", "", ...withCode(mend)));

/** The lines of `specrun explain` for one case, as headings and lists. */
export function drawExplanation(text) {
  const [id, ...lines] = text.replaceAll(/\n {5,}/g, " ").split("\n");
  const drawLine = (line) => {
    const [, mark, words] = line.match(/^ {4}(-|\d+\.) (.*)/) ?? [];
    return mark ? make("p", "item", make("span", "faint", mark === "-" ? "•" : mark), make("span", "", ...withCode(words))) : make("p", line.endsWith(":") ? "part" : "", ...withCode(line.trim()));
  };
  return make("div", "explanation", make("code", "", id), ...lines.map(drawLine));
}
