// The viewer for images: side by side, with a slider, or with the wrong pixels marked.

const IMAGE_VIEWS = { sides: "Side by side", slider: "Slider", overlay: "Overlay" };
const ZOOMS = [0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32];

/** Reads single pixels of an image element once it has loaded. */
function pixelReader(element) {
  const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  return (x, y) => {
    context.clearRect(0, 0, 1, 1);
    if (element.complete) context.drawImage(element, x, y, 1, 1, 0, 0, 1, 1);
    return [...context.getImageData(0, 0, 1, 1).data];
  };
}

function describePixel(image, levels) {
  const value = (level) => image.low + (level / 255) * (image.high - image.low);
  const numbers = levels.slice(0, image.channels).map((level) => (image.is_exact ? Math.round(value(level)) : brief(value(level))));
  return `${image.is_exact ? "" : "about "}${image.channels > 1 ? `(${numbers.join(", ")})` : numbers[0]}`;
}

/**
 * `image` has the size and scale of a picture, and the address of its `expected`, `got` and `difference` PNG.
 * One that `isAlone` is compared with nothing, so only `got` is shown.
 */
function drawImage(image, captions = ["Expected", "Got"], isAlone = false) {
  const state = { view: "sides", zoom: 1 };
  const sides = ["expected", "got", "difference"];
  const alts = [...captions, "Difference: wrong pixels are red"];
  const [expected, got, difference] = sides.map((side, at) => Object.assign(make("img", side), { src: image[side], alt: alts[at] }));
  const readers = [expected, got, difference].map(pixelReader);
  const hint = `${grouped(image.width)} × ${grouped(image.height)} pixels. Point at one for its values.`;
  const readout = make("p", "readout", image.is_exact ? hint : `${hint} Black is ${brief(image.low)}, and white is ${brief(image.high)}.`);
  const stage = make("div", "stage");
  const slider = Object.assign(make("input"), { type: "range", min: 0, max: 100, value: 50, ariaLabel: "Blend" });
  const zoomText = make("span", "zoom");

  function redraw() {
    for (const element of [expected, got, difference]) {
      Object.assign(element.style, { width: `${image.width * state.zoom}px`, height: `${image.height * state.zoom}px`, clipPath: "", opacity: "" });
    }
    const figure = (caption, ...layers) => make("figure", "", make("figcaption", "", caption), make("div", "layers", ...layers));
    const figures = {
      sides: () => (isAlone ? [got] : [expected, got, difference]).map((element) => figure(element.alt, element)),
      slider: () => [figure(`${captions[0]} on the left, ${captions[1].toLowerCase()} on the right`, expected, got)],
      overlay: () => [figure(`${captions[1]}, with the wrong pixels in red`, got, difference)],
    };
    stage.replaceChildren(...figures[state.view]());
    slider.hidden = state.view === "sides";
    zoomText.textContent = `${state.zoom * 100}%`;
    for (const [view, button] of viewButtons) button.setAttribute("aria-pressed", view === state.view);
    slide();
  }

  function slide() {
    if (state.view === "slider") got.style.clipPath = `inset(0 0 0 ${slider.value}%)`;
    if (state.view === "overlay") difference.style.opacity = slider.value / 100;
  }

  function button(text, label, change) {
    const onclick = () => {
      Object.assign(state, change());
      redraw();
    };
    return Object.assign(make("button", "", text), { type: "button", ariaLabel: label, onclick });
  }

  const zoomed = (step) => () => ({ zoom: ZOOMS[ZOOMS.indexOf(state.zoom) + step] ?? state.zoom });
  const viewButtons = Object.entries(isAlone ? {} : IMAGE_VIEWS).map(([view, text]) => [view, button(text, text, () => ({ view }))]);
  slider.oninput = slide;
  stage.onmousemove = (event) => {
    if (event.target.tagName !== "IMG") return;
    const [x, y] = [[event.offsetX, image.width], [event.offsetY, image.height]].map(([offset, side]) =>
      Math.min(side - 1, Math.max(0, Math.floor(offset / state.zoom))),
    );
    const [before, after, marked] = readers.map((read) => read(x, y));
    const compared = isAlone ? "" : `, ${captions[0].toLowerCase()} ${describePixel(image, before)}`;
    const values = `${captions[1].toLowerCase()} ${describePixel(image, after)}${compared}`;
    readout.textContent = `row ${grouped(y)}, column ${grouped(x)}: ${values}${marked[0] !== marked[1] ? " (wrong)" : ""}`;
  };
  const zoomButtons = [button("−", "Zoom out", zoomed(-1)), zoomText, button("+", "Zoom in", zoomed(1))];
  const tools = make("div", "tools", ...viewButtons.map(([, element]) => element), make("span", "group", ...zoomButtons), slider);
  redraw();
  return make("div", "image", tools, stage, readout);
}
