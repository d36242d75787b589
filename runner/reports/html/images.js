// The viewer for images: side by side, with a slider, or with the wrong pixels marked.

const IMAGE_VIEWS = { sides: "Side by side", slider: "Slider", overlay: "Overlay" };
const ZOOMS = [0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// In screen pixels: how far a small picture is enlarged at first, and the room around each pane.
const SMALLEST_SHOWN = 320;
const GAP = 12;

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

/** The first pixel that the picture of differences shows in red. All others in it are grey. */
function firstWrongPixel(difference, { width, height }) {
  const context = new OffscreenCanvas(width, height).getContext("2d");
  context.drawImage(difference, 0, 0);
  const { data } = context.getImageData(0, 0, width, height);
  for (let pixel = 0; pixel < width * height; pixel++) {
    if (data[4 * pixel] !== data[4 * pixel + 1]) return [pixel % width, Math.floor(pixel / width)];
  }
  return null;
}

/**
 * `image` has the size and scale of a picture, and the address of its `expected`, `got` and `difference` PNG.
 * One that `isAlone` is compared with nothing, so only `got` is shown.
 */
function drawImage(image, captions = ["Expected", "Got"], isAlone = false) {
  const size = [image.width, image.height];
  const enlarged = Math.max(1, Math.min(16, Math.floor(SMALLEST_SHOWN / Math.max(...size))));
  const state = { view: "sides", zoom: enlarged, pixel: null, isFitted: false };
  const sides = ["expected", "got", "difference"];
  const alts = [...captions, "Wrong pixels in red"];
  const [expected, got, difference] = sides.map((side, at) => Object.assign(make("img", side), { src: image[side], alt: alts[at], draggable: false }));
  const readers = [expected, got, difference].map(pixelReader);
  const hint = `${grouped(image.width)} × ${grouped(image.height)} pixels. Point at one for its values, or use the arrow keys.`;
  const readout = make("p", "readout", image.is_exact ? hint : `${hint} Black is ${brief(image.low)}, and white is ${brief(image.high)}.`);
  const stage = Object.assign(make("div", "stage"), { tabIndex: 0, role: "group", ariaLabel: "Pixels" });
  const slider = Object.assign(make("input"), { type: "range", min: 0, max: 100, value: 50, ariaLabel: "Blend" });
  const zoomText = make("span", "zoom");
  const panes = () => [...stage.querySelectorAll(".pane")];

  /** The panes scroll together, so that they always show the same pixels. */
  function figure(caption, ...layers) {
    const pane = Object.assign(make("div", "pane", make("div", "layers", ...layers, make("i", "divider"), make("i", "cursor"))), { tabIndex: -1 });
    pane.onscroll = () => panes().forEach((other) => other.scrollTo(pane.scrollLeft, pane.scrollTop));
    return make("figure", "", make("figcaption", "", caption), pane);
  }

  /** The pixel in the middle of the panes. */
  function centre() {
    const [pane] = panes();
    return pane ? [(pane.scrollLeft + pane.clientWidth / 2) / state.zoom, (pane.scrollTop + pane.clientHeight / 2) / state.zoom] : [0, 0];
  }

  function redraw(change, [x, y] = centre()) {
    Object.assign(state, "zoom" in change && { isFitted: false }, change);
    for (const element of [expected, got, difference]) {
      Object.assign(element.style, { width: `${image.width * state.zoom}px`, height: `${image.height * state.zoom}px`, clipPath: "", opacity: "" });
    }
    const figures = {
      sides: () => (isAlone ? [got] : [expected, got, difference]).map((element) => figure(element.alt, element)),
      slider: () => [figure(`${captions[0]} on the left, ${captions[1].toLowerCase()} on the right`, expected, got)],
      overlay: () => [figure(`${captions[1]}, with the wrong pixels in red`, got, difference)],
    };
    stage.replaceChildren(...figures[state.view]());
    stage.dataset.view = state.view;
    stage.style.setProperty("--pixel", `${state.zoom}px`);
    stage.classList.toggle("reduced", state.zoom < 1);
    slider.hidden = state.view === "sides";
    zoomText.textContent = `${Math.round(state.zoom * 100)}%`;
    for (const [view, button] of viewButtons) button.setAttribute("aria-pressed", view === state.view);
    for (const pane of panes()) pane.scrollTo(x * state.zoom - pane.clientWidth / 2, y * state.zoom - pane.clientHeight / 2);
    slide();
  }

  function slide() {
    stage.style.setProperty("--divider", `${slider.value}%`);
    if (state.view === "slider") got.style.clipPath = `inset(0 0 0 ${slider.value}%)`;
    if (state.view === "overlay") difference.style.opacity = slider.value / 100;
  }

  function pointAt(position) {
    const [x, y] = (state.pixel = position.map((each, axis) => Math.min(size[axis] - 1, Math.max(0, Math.floor(each)))));
    const [before, after, marked] = readers.map((read) => read(x, y));
    const compared = isAlone ? "" : `, ${captions[0].toLowerCase()} ${describePixel(image, before)}`;
    const values = `${captions[1].toLowerCase()} ${describePixel(image, after)}${compared}`;
    readout.textContent = `row ${grouped(y)}, column ${grouped(x)}: ${values}${marked[0] !== marked[1] ? " (wrong)" : ""}`;
    stage.style.setProperty("--x", x);
    stage.style.setProperty("--y", y);
    stage.classList.add("pointed");
  }

  function fit() {
    const room = [stage.clientWidth / panes().length - GAP, parseFloat(getComputedStyle(panes()[0]).maxHeight) - GAP];
    const zoom = Math.min(ZOOMS.at(-1), ...room.map((length, axis) => length / size[axis]));
    redraw({ zoom: zoom > 1 ? Math.floor(zoom) : zoom, isFitted: true });
  }

  function changeView(view) {
    redraw({ view });
    if (state.isFitted) fit();
  }

  async function findWrong() {
    await difference.decode();
    const pixel = firstWrongPixel(difference, image);
    if (!pixel) return (readout.textContent = "No pixel is wrong.");
    redraw({ zoom: Math.max(8, state.zoom) }, pixel);
    pointAt(pixel);
    stage.focus();
  }

  const button = (text, onclick, ariaLabel = text) => Object.assign(make("button", "", text), { type: "button", ariaLabel, onclick });
  const zoomIn = () => redraw({ zoom: ZOOMS.find((zoom) => zoom > state.zoom) ?? state.zoom });
  const zoomOut = () => redraw({ zoom: ZOOMS.findLast((zoom) => zoom < state.zoom) ?? state.zoom });
  const viewButtons = Object.entries(isAlone ? {} : IMAGE_VIEWS).map(([view, text]) => [view, button(text, () => changeView(view))]);
  slider.oninput = slide;
  stage.onmousemove = stage.onmousedown = (event) => {
    if (event.target.tagName !== "IMG") return;
    pointAt([event.offsetX / state.zoom, event.offsetY / state.zoom]);
    if (state.view === "slider" && event.buttons === 1) slide((slider.value = (100 * state.pixel[0]) / image.width));
  };
  stage.onkeydown = (event) => {
    const step = ARROWS[event.key];
    if (!step) return;
    event.preventDefault();
    pointAt(state.pixel?.map((each, axis) => each + step[axis] * (event.shiftKey ? 10 : 1)) ?? centre());
    stage.querySelector(".cursor").scrollIntoView({ block: "nearest", inline: "nearest" });
  };
  const zoomButtons = [button("−", zoomOut, "Zoom out"), zoomText, button("+", zoomIn, "Zoom in"), button("Fit", fit), button("Full size", () => redraw({ zoom: 1 }))];
  const finder = !isAlone && button("First wrong pixel", findWrong);
  const tools = make("div", "tools", ...viewButtons.map(([, element]) => element), slider, make("span", "group", ...zoomButtons), finder);
  redraw({});
  // Only when the viewer is on the page can it tell whether a picture is too large to be seen whole.
  const placed = new ResizeObserver(() => {
    if (!stage.clientWidth) return;
    placed.disconnect();
    const [pane] = panes();
    if (state.zoom === enlarged && (pane.scrollWidth > pane.clientWidth || pane.scrollHeight > pane.clientHeight)) fit();
  });
  placed.observe(stage);
  return make("div", "image", tools, readout, stage);
}
