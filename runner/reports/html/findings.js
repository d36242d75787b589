// What was found in a case, with the lines at fault.

function drawExcerpt(remark, excerpt) {
  const lines = excerpt.lines.map(([line, before, marked, after]) =>
    make("div", line === excerpt.line ? "at-fault" : "", make("span", "number", String(line)), before, marked && make("mark", "", marked), after),
  );
  const heading = make("div", "place", excerpt.place, remark && `: ${remark}`);
  return make("div", "excerpt", heading, make("pre", "", ...lines));
}

/** A finding's evidence. Lines that are set in columns stay so, and sentences are wrapped. */
function drawDetail(detail) {
  const blocks = [];
  for (const line of detail.split("\n")) {
    const isTable = /\S {2,}\S|^\s/.test(line);
    if (blocks.at(-1)?.isTable === isTable) blocks.at(-1).text += `\n${line}`;
    else blocks.push({ isTable, text: line });
  }
  return make("div", "", ...blocks.map(({ isTable, text }) => (isTable ? make("pre", "", text) : make("p", "detail", ...withCode(text)))));
}

/** `places` refer to `excerpts` by number. `captions` name the two sides of a comparison. */
function drawFinding({ kind, title, detail, mend, places, picture, image }, excerpts, captions) {
  const leftOut = "This page has too many pictures to include this one. Run the case alone to see it.";
  return make(
    "section",
    "",
    make("h3", "", make("span", "badge", kind.replaceAll("_", " ")), ...withCode(title)),
    image ? drawImage(image, captions) : picture === true ? make("p", "faint", leftOut) : picture && drawPicture(picture, captions),
    detail && drawDetail(detail),
    ...places.map(([remark, number]) => drawExcerpt(remark, excerpts[number])),
    mend && make("p", "mend", ...withCode(mend)),
  );
}

function textBox(title, text, id) {
  return make("section", "", make("h3", "", title), Object.assign(make("pre", "box", text), { id }));
}

function caseParts(entry, excerpts) {
  return [
    ...entry.remarks.map((remark) => make("p", "", ...withCode(remark))),
    ...entry.findings.map((finding) => drawFinding(finding, excerpts)),
    make("div", "warning", ...entry.warnings.map((each) => drawFinding({ ...each, kind: `warning: ${each.kind}` }, excerpts))),
    entry.printed && textBox("Printed by the kernels", entry.printed, "printed"),
  ];
}
