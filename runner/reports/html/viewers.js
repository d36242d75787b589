// Elements, plots and heat maps.

const VALUE_COLORS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const WRONG_COLORS = [[252, 174, 145], [222, 45, 38], [103, 0, 13]];
// These two are translucent, so that they suit a light and a dark page.
const GRID_LINE = "rgb(128 128 128 / 20%)";
const WRONG_BAND = "rgb(230 60 60 / 16%)";
const NOT_FINITE = "#ff00d0";
const MOST_LABELS = 24;

const byId = (id) => document.getElementById(id);
const themed = (name) => getComputedStyle(document.body).getPropertyValue(name);
const grouped = (number) => number.toLocaleString("en-US");
const brief = (number) => String(Number(number.toPrecision(4)));
const duration = (seconds) => (seconds < 1 ? `${brief(seconds * 1000)} ms` : `${seconds.toFixed(2)} s`);

/** Creates an element. String children become text nodes, so nothing from a spec is ever read as markup. */
function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children.filter(Boolean));
  return element;
}

function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? make("code", "", part) : part));
}

// Pictures of a mismatch

function range(values) {
  const finite = values.filter(Number.isFinite);
  return finite.length ? [Math.min(...finite), Math.max(...finite)] : [0, 0];
}

/** Where a value is in a range, from 0 to 1. Halving first keeps the difference of large doubles finite. */
function fraction(value, [low, high]) {
  return high > low ? Math.min(1, Math.max(0, (value / 2 - low / 2) / (high / 2 - low / 2))) : 0.5;
}

function blend(colors, share) {
  const position = share * (colors.length - 1);
  const index = Math.min(colors.length - 2, Math.floor(position));
  const mix = (low, channel) => Math.round(low + (colors[index + 1][channel] - low) * (position - index));
  return `rgb(${colors[index].map(mix)})`;
}

function legend(colors, [low, high]) {
  const bar = make("i");
  bar.style.background = `linear-gradient(to right, ${colors.map((color) => `rgb(${color})`)})`;
  return make("div", "scale", brief(low), bar, brief(high));
}

function heatMap(picture, caption, colorOf, scale) {
  const { rows, columns } = picture;
  const canvas = Object.assign(make("canvas", "map"), { width: columns, height: rows });
  canvas.style.aspectRatio = Math.min(4, Math.max(1, picture.width / picture.height));
  const context = canvas.getContext("2d");
  for (let cell = 0; cell < rows * columns; cell++) {
    context.fillStyle = colorOf(cell);
    context.fillRect(cell % columns, Math.floor(cell / columns), 1, 1);
  }
  return make("figure", "", make("figcaption", "", caption), canvas, scale);
}

/** The three heat maps. Actual values use the color scale of the expected ones, so an outlier hides nothing. */
function heatMaps(picture) {
  const { captions } = picture;
  const expected = range(picture.want);
  const span = expected[1] > expected[0] ? expected : range([...picture.want, ...picture.got]);
  const sizes = picture.off.map(Math.abs);
  const offSpan = [0, range(sizes.filter((_, cell) => picture.wrong[cell]))[1]];
  const color = (value, colors, over) => (Number.isFinite(value) ? blend(colors, fraction(value, over)) : NOT_FINITE);
  const map = (caption, values) =>
    heatMap(picture, caption, (cell) => color(values[cell], VALUE_COLORS, span), legend(VALUE_COLORS, span));
  const difference = (cell) => (picture.wrong[cell] ? color(sizes[cell], WRONG_COLORS, offSpan) : "transparent");
  if (picture.isAlone) return [map(captions[1], picture.got)];
  return [
    map(captions[0], picture.want),
    map(captions[1], picture.got),
    heatMap(picture, "Difference, where wrong", difference, legend(WRONG_COLORS, offSpan)),
  ];
}

function plot(picture, caption, height, series) {
  const width = 1800;
  const canvas = Object.assign(make("canvas"), { width, height });
  const context = canvas.getContext("2d");
  const span = range(series.flatMap(({ values }) => values));
  const step = width / picture.columns;
  const y = (value) => height - 16 - fraction(value, span) * (height - 32);
  context.fillStyle = GRID_LINE;
  for (const line of [16, height / 2, height - 16]) context.fillRect(0, line - 1, width, 2);
  context.fillStyle = WRONG_BAND;
  picture.wrong.forEach((count, cell) => count && context.fillRect(cell * step, 0, step, height));
  for (const { values, color, thickness } of series) {
    Object.assign(context, { strokeStyle: themed(color), lineWidth: thickness, lineJoin: "round" });
    const dot = step > 40 ? 8 + 2 * thickness : 6;
    context.beginPath();
    values.forEach((value, cell) => {
      const x = (cell + 0.5) * step;
      const finite = Number.isFinite(value);
      context.fillStyle = finite ? themed(color) : NOT_FINITE;
      context.fillRect(x - dot / 2, finite ? y(value) - dot / 2 : 0, dot, finite ? dot : 24);
      if (finite) context[Number.isFinite(values[cell - 1]) ? "lineTo" : "moveTo"](x, y(value));
    });
    context.stroke();
  }
  const axis = (direction, labels) => make("div", `axis ${direction}`, ...labels.map((label) => make("span", "", label)));
  const middle = span[0] / 2 + span[1] / 2;
  const up = span[1] > span[0] ? [span[1], Math.abs(middle) < span[1] / 1000 ? 0 : middle, span[0]].map(brief) : ["", brief(span[0]), ""];
  const isShort = picture.width <= MOST_LABELS;
  const indices = isShort ? [...Array(picture.width).keys()] : [0, 1, 2, 3, 4].map((quarter) => Math.round((quarter * (picture.width - 1)) / 4));
  return make("figure", "plot", make("figcaption", "", caption), axis("up", up), canvas, axis(isShort ? "across each" : "across", indices.map(grouped)));
}

function plots(picture) {
  const { captions } = picture;
  if (picture.isAlone) return [plot(picture, `${captions[1]}, by index`, 320, [{ values: picture.got, color: "--want", thickness: 4 }])];
  return [
    plot(picture, `${captions[0]} (blue) and ${captions[1].toLowerCase()} (red), by index`, 320, [
      { values: picture.want, color: "--want", thickness: 6 },
      { values: picture.got, color: "--failed", thickness: 2 },
    ]),
    plot(picture, "Difference", 180, [{ values: picture.off, color: "--failed", thickness: 2 }]),
  ];
}

/** The range of indices that one cell covers along an axis, as text. */
function covered(cell, cells, length) {
  const [first, next] = [cell, cell + 1].map((edge) => Math.ceil((edge * length) / cells));
  return next - first > 1 ? `${grouped(first)} to ${grouped(next - 1)}` : grouped(first);
}

function describeCell(picture, event) {
  const pick = (offset, extent, cells) => Math.min(cells - 1, Math.max(0, Math.floor((offset / extent) * cells)));
  const row = pick(event.offsetY, event.target.clientHeight, picture.rows);
  const column = pick(event.offsetX, event.target.clientWidth, picture.columns);
  const cell = row * picture.columns + column;
  const across = covered(column, picture.columns, picture.width);
  const where = picture.rows > 1 ? `row ${covered(row, picture.rows, picture.height)}, column ${across}` : `index ${across}`;
  if (picture.isAlone) return `${where}: ${picture.got[cell]}`;
  const [before, after] = picture.captions.map((caption) => caption.toLowerCase());
  return `${where}: ${grouped(picture.wrong[cell])} wrong; ${after} ${picture.got[cell]}, ${before} ${picture.want[cell]}`;
}

/** Values that are compared with nothing are drawn `isAlone`, as the `got` side only. */
function drawPicture(stored, captions = ["Expected", "Got"], isAlone = false) {
  const size = stored.shape.reduce((product, length) => product * length, 1);
  const width = stored.shape.findLast((length) => length > 1) ?? 1;
  const [want, got, off] = [stored.want, stored.got, stored.off].map((values) => values.map(Number));
  const picture = { ...stored, want, got, off, width, height: size / width, captions, isAlone };
  const hints = [
    `Shape ${stored.shape.map(grouped).join(" × ") || 1}.`,
    size > want.length && "Each cell stands for several values, and shows the worst of them.",
    ![...want, ...got].every(Number.isFinite) && "Magenta is NaN or an infinity.",
    "Point at it for the values.",
  ];
  const readout = make("p", "readout", hints.filter(Boolean).join(" "));
  const figures = make("div", "pictures", ...(picture.rows > 1 ? heatMaps(picture) : plots(picture)));
  for (const canvas of figures.querySelectorAll("canvas")) {
    canvas.onmousemove = (event) => (readout.textContent = describeCell(picture, event));
  }
  return make("div", "", figures, readout);
}
