// Shows a drawing of a graph, and reports what the user picks. Pan, zoom and hover stay here.

const SKELETON = `
  <div class="tfi-stage">
    <div class="tfi-viewport" tabindex="0" data-lm-suppress-shortcuts="true" role="application"
         aria-label="Graph. The up and down arrows select ops."><svg class="tfi-graph"></svg></div>
    <div class="tfi-zoom">
      <button data-zoom="in" title="Zoom in (Ctrl + wheel)">+</button>
      <button data-zoom="out" title="Zoom out">−</button>
      <button data-zoom="fit" title="Fit the whole drawing">Fit</button>
      <button data-zoom="actual" title="Actual size">1:1</button>
      <button data-offer="overview" title="Close the groups again" hidden>Overview</button>
      <button data-offer="flat" title="Draw every op, with no groups" hidden>All ops</button>
    </div>
  </div>
  <svg class="tfi-graph tfi-strip" preserveAspectRatio="none"></svg>
  <div class="tfi-legend"></div>`;
const DRAG_THRESHOLD = 4;
const FIRST_ZOOM = 0.75; // the least at which the small text can be read
const OVERVIEW_ZOOM = 0.55; // and the names, which grow where the small text is left out
const FAR_ZOOM = 0.68;
const [SMALL_LETTER, CAPITAL] = [0.6, 0.72]; // generous widths in bold, in ems

function renderCanvas({ model, el }) {
  el.classList.add("tfi-canvas");
  el.innerHTML = SKELETON;
  const [viewport, svg, strip, legend] = [".tfi-viewport", ".tfi-viewport svg", ".tfi-strip", ".tfi-legend"]
    .map((selector) => el.querySelector(selector));
  let zoom = 1;
  let shown = {};
  let isPlaced = false;

  const opNode = (index) => svg.querySelector(`.op[data-index="${index}"]`);
  const groupNode = (key) => svg.querySelector(`:is(.node, .frame)[data-group="${key}"]`);

  function setZoom(next, x = viewport.clientWidth / 2, y = viewport.clientHeight / 2) {
    const frame = viewport.getBoundingClientRect();
    const before = svg.getBoundingClientRect();
    const ratio = Math.min(3, Math.max(0.02, next)) / zoom;
    zoom *= ratio;
    svg.classList.toggle("tfi-far", zoom < FAR_ZOOM);
    svg.style.setProperty("--zoom", zoom);
    svg.setAttribute("width", shown.width * zoom);
    svg.setAttribute("height", shown.height * zoom);
    const after = svg.getBoundingClientRect();
    const [left, top] = [frame.left + x, frame.top + y];
    viewport.scrollBy(after.left + (left - before.left) * ratio - left, after.top + (top - before.top) * ratio - top);
  }

  // Not scrollIntoView, which would scroll the notebook too.
  function reveal(node, always) {
    if (!node) return;
    const [box, frame] = [node.getBoundingClientRect(), viewport.getBoundingClientRect()];
    const [x, y] = [box.left - frame.left, box.top - frame.top];
    const [right, bottom] = [viewport.clientWidth - box.width, viewport.clientHeight - box.height];
    const isHidden = x < 0 || y < 0 || x > right || y > bottom;
    if (always || isHidden) viewport.scrollBy(x - right / 2, y - Math.max(bottom / 2, 40));
  }

  function markSelected(node) {
    for (const old of svg.querySelectorAll(".selected")) old.classList.remove("selected");
    if (!node) return;
    const id = node.dataset.node;
    const edges = svg.querySelectorAll(`[data-from="${id}"], [data-to="${id}"]`);
    for (const element of [node, ...edges]) element.classList.add("selected");
  }

  function showSelection(isRevealed = true) {
    const node = opNode(model.get("selected"));
    markSelected(node);
    if (isRevealed) reveal(opNode(model.get("near")));
    const cursor = strip.querySelector(".cursor");
    for (const end of ["x1", "x2"]) cursor?.setAttribute(end, node ? model.get("selected") + 0.5 : -shown.ops);
  }

  function showMatches() {
    const matches = model.get("matches");
    const kept = new Set(matches);
    for (const node of svg.querySelectorAll(".op, .group")) {
      node.classList.toggle("dimmed", matches !== null && !kept.has(Number(node.dataset.node)));
    }
  }

  const fitting = () => Math.min(1, viewport.clientWidth / shown.width, (viewport.clientHeight - 32) / shown.height);

  // A group opens in place: the middle of its top edge stays where it was on the screen.
  function keepInPlace(key, before) {
    const after = groupNode(key)?.getBoundingClientRect();
    if (!before || !after) return;
    viewport.scrollBy(after.left + after.width / 2 - before.left - before.width / 2, after.top - before.top);
    const [box, frame] = [groupNode(key).getBoundingClientRect(), viewport.getBoundingClientRect()];
    const hidden = box.bottom - frame.top - viewport.clientHeight + 12;
    viewport.scrollBy(0, Math.max(0, Math.min(hidden, box.top - frame.top - 36)));
  }

  // A widget has no size until the notebook attaches it, which may be long after it is rendered.
  function place() {
    if (isPlaced || !viewport.clientWidth || !shown.width) return;
    isPlaced = true;
    const near = opNode(model.get("near"));
    const isOverview = !near && svg.querySelector(".group");
    const wanted = isOverview ? Math.max(OVERVIEW_ZOOM, fitting()) : Math.max(FIRST_ZOOM, viewport.clientWidth / shown.width);
    setZoom(Math.min(1, wanted));
    reveal(near ?? svg, true);
    if (!near) viewport.scrollTop = 0;
    el.dataset.drawn = "true";
  }

  function showDrawing() {
    const drawing = model.get("drawing");
    if (!drawing.width) return;
    isPlaced &&= drawing.view === shown.view;
    const before = groupNode(drawing.anchor)?.getBoundingClientRect();
    shown = drawing;
    svg.setAttribute("viewBox", `0 0 ${shown.width} ${shown.height}`);
    // The kernel escapes every name in these three.
    svg.innerHTML = shown.markup;
    for (const name of svg.querySelectorAll(".node .name")) {
      const room = name.parentNode.querySelector("rect").width.baseVal.value - 14;
      const letter = /[a-z]/.test(name.textContent) ? SMALL_LETTER : CAPITAL;
      name.style.setProperty("--fits", `${room / (letter * name.textContent.length)}px`);
    }
    strip.innerHTML = shown.strip;
    legend.innerHTML = shown.legend;
    strip.setAttribute("viewBox", `0 0 ${shown.ops || 1} 1`);
    for (const button of el.querySelectorAll("[data-offer]")) button.hidden = !shown.offers.includes(button.dataset.offer);
    const looksCloser = drawing.anchor ? groupNode(drawing.anchor)?.matches(".frame") : opNode(model.get("near"));
    setZoom(looksCloser ? Math.max(zoom, FIRST_ZOOM) : zoom);
    keepInPlace(drawing.anchor, before);
    place();
    showMatches();
    showSelection(!drawing.anchor);
  }

  let drag = null;
  viewport.addEventListener("pointerdown", (event) => {
    const onScrollbar = event.target === viewport &&
      (event.offsetX >= viewport.clientWidth || event.offsetY >= viewport.clientHeight);
    const isMouse = event.pointerType === "mouse" && event.button === 0;
    const { scrollLeft, scrollTop } = viewport;
    drag = isMouse && !onScrollbar ? { x: event.clientX, y: event.clientY, scrollLeft, scrollTop } : null;
  });
  viewport.addEventListener("pointermove", (event) => {
    if (!drag || !event.buttons) return;
    const [dx, dy] = [event.clientX - drag.x, event.clientY - drag.y];
    drag.moved ||= Math.hypot(dx, dy) > DRAG_THRESHOLD;
    if (!drag.moved) return;
    viewport.setPointerCapture(event.pointerId);
    viewport.scrollTo(drag.scrollLeft - dx, drag.scrollTop - dy);
  });
  viewport.addEventListener("click", (event) => {
    const node = drag?.moved ? null : event.target.closest(".node, .title");
    drag = null;
    // The second click of a double click would hit whatever the first has put there.
    if (!node || event.detail > 1) return;
    const { kind, index, group } = node.dataset;
    if (group) return void model.send({ type: kind ? "open" : "close", group });
    markSelected(node);
    model.send({ type: kind, index: Number(index) });
  });
  viewport.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const frame = viewport.getBoundingClientRect();
    setZoom(zoom * Math.exp(-event.deltaY / 400), event.clientX - frame.left, event.clientY - frame.top);
  }, { passive: false });
  viewport.addEventListener("keydown", (event) => {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!by) return;
    event.preventDefault();
    event.stopPropagation();
    model.send({ type: "step", index: by });
  });
  strip.addEventListener("click", (event) => {
    const box = strip.getBoundingClientRect();
    model.send({ type: "op", index: Math.floor(((event.clientX - box.left) / box.width) * shown.ops) });
  });
  el.querySelector(".tfi-zoom").addEventListener("click", ({ target }) => {
    if (target.dataset.offer) return void model.send({ type: target.dataset.offer });
    setZoom({ in: zoom * 1.25, out: zoom / 1.25, fit: fitting(), actual: 1 }[target.dataset.zoom] ?? zoom);
  });

  const sized = new ResizeObserver(place);
  sized.observe(viewport);
  model.on("change:drawing", showDrawing);
  model.on("change:selected", () => showSelection());
  model.on("change:near", () => showSelection());
  model.on("change:matches", showMatches);
  showDrawing();
  return () => sized.disconnect();
}
