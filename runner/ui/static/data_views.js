// A sheet or a picture as specrun read it.

import { counted, withProperties } from "./elements.js";

const ROW_WORDS = { header: "header", data: "", title: "left out: above the header" };

function drawCell({ text, value, scale, error }) {
  const steps = [value !== undefined && Number(value) !== Number(text) && `= ${value}`, scale && `× ${scale}`].filter(Boolean);
  const cell = make("td", error ? "wrong" : value === undefined ? "words" : "", text, steps.length && make("span", "read-as", steps.join(" ")));
  return withProperties(cell, { title: error?.replaceAll("`", "") ?? "" });
}

function drawRow({ number, kind, cells }) {
  const className = ["header", "data"].includes(kind) ? kind : "left-out";
  return make("tr", className, make("th", "", String(number)), ...cells.map(drawCell), make("td", "remark", ROW_WORDS[kind] ?? `left out: ${kind}`));
}

export const drawThumbnail = ({ name, shape, source }) =>
  make("figure", "thumbnail", withProperties(make("img"), { src: source, alt: name }), make("p", "faint", `${name}: ${shape[1]} × ${shape[0]} pixels`));

export function drawSheet({ place, letters, rows, data_rows, hidden_rows }) {
  const head = make("thead", "", make("tr", "", ...["", ...letters, ""].map((letter) => make("th", "", letter))));
  const table = make("table", "sheet", head, make("tbody", "", ...rows.map(drawRow)));
  const hidden = hidden_rows ? `. ${counted(hidden_rows, "row")} in the middle are not shown here.` : "";
  const caption = make("p", "", ...withCode(`${counted(data_rows, "row")} of data in ${place}${hidden}`));
  return make("div", "", caption, withProperties(make("div", "grid", table), { tabIndex: 0 }));
}
