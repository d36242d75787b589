// A spec's text, with line numbers, and with marks on the lines of mistakes and of the field in use.

import { withProperties } from "./elements.js";

/** The marks are drawn behind the `textarea`, on a hidden copy of its lines that wraps in the same places. */
export function yamlPane() {
  const textarea = withProperties(make("textarea"), { ariaLabel: "YAML", spellcheck: false });
  const lines = withProperties(make("div", "lines"), { ariaHidden: "true" });
  const element = make("div", "yaml", make("div", "", lines, textarea));
  const marks = { wrong: [], current: null };

  function draw() {
    const drawLine = (text, index) => make("div", marks.wrong.includes(index + 1) ? "wrong" : marks.current === index + 1 ? "current" : "", text || " ");
    const drawn = new DocumentFragment();
    textarea.value.split("\n").forEach((text, index) => drawn.append(drawLine(text, index)));
    lines.replaceChildren(drawn);
  }

  textarea.addEventListener("input", draw);
  return {
    element,
    textarea,
    setText(text) {
      if (textarea.value !== text) textarea.value = text;
      draw();
    },
    markWrong: (numbers) => draw((marks.wrong = numbers)),
    showLine(number) {
      draw((marks.current = number));
      lines.children[number - 1]?.scrollIntoView({ block: "nearest" });
    },
  };
}
