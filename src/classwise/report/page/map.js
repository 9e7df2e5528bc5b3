"use strict";

// Folded tables would be left off the paper.
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((fold) => (fold.open = true)));

function explore(map) {
  const one = (selector) => map.querySelector(selector);
  const all = (selector) => [...map.querySelectorAll(selector)];
  const svg = one("svg");
  const stretch = Number(map.dataset.stretch);
  const width = Number(map.dataset.width);
  const height = map.dataset.height * stretch;
  const layers = all(".layers image").map((image, at) => ({ image, key: all(".key")[at], address: image.href.baseVal }));
  let layer = layers[0];
  let view = { x: width / 2, y: height / 2, zoom: 1 };

  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
  const pixelsPerUnit = () => svg.getScreenCTM().a;

  function show(x, y, zoom) {
    zoom = clamp(zoom, 1, Math.max(width, height) / 8);
    const [across, down] = [width / zoom, height / zoom];
    view = { x: clamp(x, across / 2, width - across / 2), y: clamp(y, down / 2, height - down / 2), zoom };
    svg.setAttribute("viewBox", [view.x - across / 2, view.y - down / 2, across, down].join(" "));
    svg.classList.toggle("zoomed", zoom > 1);
    drawScale();
  }

  function drawScale() {
    const metres = Number(map.dataset.metres);
    const most = (110 / pixelsPerUnit()) * (metres || 1);
    const power = 10 ** Math.floor(Math.log10(most));
    const length = Number((power * [5, 2, 1].find((step) => step * power <= most)).toPrecision(1));
    const bar = one(".scale");
    bar.style.width = `${(110 * length) / most}px`;
    bar.textContent = !metres ? `${length} px` : length >= 1000 ? `${length / 1000} km` : `${length} m`;
  }

  function under(event, element = svg) {
    return new DOMPoint(event.clientX, event.clientY).matrixTransform(element.getScreenCTM().inverse());
  }

  function zoomAt(point, factor) {
    show(point.x + (view.x - point.x) / factor, point.y + (view.y - point.y) / factor, view.zoom * factor);
  }

  function pan(right, down) {
    show(view.x + right / pixelsPerUnit(), view.y + down / pixelsPerUnit(), view.zoom);
  }

  async function pixelsOf(own) {
    own.pixels ??= (async () => {
      const picture = Object.assign(new Image(), { src: own.address });
      await picture.decode();
      const canvas = new OffscreenCanvas(picture.width, picture.height).getContext("2d");
      canvas.drawImage(picture, 0, 0);
      return canvas.getImageData(0, 0, picture.width, picture.height);
    })();
    return own.pixels;
  }

  const colourAt = (data, at) => (data[at + 3] ? (data[at] << 16) | (data[at + 1] << 8) | data[at + 2] : -1);
  const colourOf = (button) => parseInt(button.dataset.colour.slice(1), 16);

  async function nameClass(event) {
    const point = under(event, one(".ground"));
    const pixels = await pixelsOf(layer);
    const step = layer.image.width.baseVal.value / pixels.width;
    const [column, row] = [Math.floor(point.x / step), Math.floor(point.y / step)];
    const isInside = column >= 0 && column < pixels.width && row >= 0 && row < pixels.height;
    const colour = isInside ? colourAt(pixels.data, 4 * (row * pixels.width + column)) : -1;
    const entry = [...layer.key.querySelectorAll("button")].find((button) => colourOf(button) === colour);
    one("output").textContent = entry ? entry.textContent : "";
  }

  async function showAlone(own, button) {
    const wasAlone = button.getAttribute("aria-pressed") === "true";
    own.key.querySelectorAll("button").forEach((other) => other.setAttribute("aria-pressed", other === button && !wasAlone));
    if (wasAlone) return own.image.setAttribute("href", own.address);
    const pixels = structuredClone(await pixelsOf(own));
    const colour = colourOf(button);
    for (let at = 0; at < pixels.data.length; at += 4) {
      if (colourAt(pixels.data, at) !== colour) pixels.data[at + 3] = 0;
    }
    const canvas = Object.assign(document.createElement("canvas"), { width: pixels.width, height: pixels.height });
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    own.image.setAttribute("href", canvas.toDataURL());
  }

  function fade(opacity) {
    one(".layers").style.opacity = opacity;
    all("[name=opacity]").forEach((slider) => (slider.value = opacity));
  }

  function goTo(box) {
    const [left, top, right, bottom] = box.split(" ").map(Number);
    const margin = Math.max(right - left, bottom - top, 4) / 4;
    const frame = { x: left - margin, y: top - margin, width: right - left + 2 * margin, height: bottom - top + 2 * margin };
    Object.entries(frame).forEach(([name, value]) => one(".chosen").setAttribute(name, value));
    show((left + right) / 2, ((top + bottom) / 2) * stretch, Math.min(width, height) / Math.max(20 * margin, 40));
    if (one(".image")) fade(0.2); // It is the ground that tells whether a label is right.
  }

  const fingers = new Map();
  svg.addEventListener("pointerdown", (event) => {
    svg.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, event);
    if (layer) nameClass(event);
  });
  svg.addEventListener("pointermove", (event) => {
    const last = fingers.get(event.pointerId);
    if (!last) return layer && nameClass(event);
    const other = [...fingers.values()].find((finger) => finger !== last);
    const gap = (finger) => Math.hypot(finger.clientX - other.clientX, finger.clientY - other.clientY);
    if (other) zoomAt(under(other), gap(event) / gap(last));
    else pan(last.clientX - event.clientX, last.clientY - event.clientY);
    fingers.set(event.pointerId, event);
  });
  for (const end of ["pointerup", "pointercancel"]) svg.addEventListener(end, (event) => fingers.delete(event.pointerId));
  svg.addEventListener("dblclick", (event) => zoomAt(under(event), 2));
  svg.addEventListener("wheel", (event) => {
    if (view.zoom === 1 && event.deltaY > 0) return; // The reader is scrolling down the page.
    event.preventDefault();
    zoomAt(under(event), 2 ** clamp(-event.deltaY / 200, -1, 1));
  });

  const actions = {
    in: () => zoomAt(view, 2),
    out: () => zoomAt(view, 0.5),
    whole: () => show(0, 0, 1),
    ArrowLeft: () => pan(-60, 0),
    ArrowRight: () => pan(60, 0),
    ArrowUp: () => pan(0, -60),
    ArrowDown: () => pan(0, 60),
  };
  all(".zoom button").forEach((button) => button.addEventListener("click", actions[button.name]));
  svg.addEventListener("keydown", (event) => {
    const action = actions[{ "+": "in", "=": "in", "-": "out" }[event.key] ?? event.key];
    if (!action) return;
    event.preventDefault();
    action();
  });

  one(".controls").addEventListener("input", ({ target }) => {
    if (target.name === "opacity") fade(target.value);
    if (target.name === "areas") one(".areas").style.display = target.checked ? "" : "none";
    if (target.name !== "layer") return;
    layer = layers[target.value];
    for (const own of layers) [own.image, own.key].forEach((part) => part.classList.toggle("shown", own === layer));
  });
  for (const own of layers) {
    own.key.querySelectorAll("button").forEach((button) => button.addEventListener("click", () => showAlone(own, button)));
  }
  document.querySelectorAll("[data-box]").forEach((link) => link.addEventListener("click", () => goTo(link.dataset.box)));

  // A dark edge under each outline keeps it clear of a class of the same colour.
  all(".areas path").forEach((path) => path.before(path.cloneNode()));
  new ResizeObserver(drawScale).observe(svg);
  matchMedia("print").addEventListener("change", drawScale);
}

if (document.getElementById("map")) explore(document.getElementById("map"));
