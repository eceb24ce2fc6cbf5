// Stands in for the kernel in a saved page, with drawings and panels that were made beforehand.

const PAGE = `
  <div class="tfi-bar">
    <input class="tfi-grow" type="search" aria-label="Search" placeholder="Search: op, layer, tensor, v3, #12">
    <span role="status"></span><select aria-label="Subgraph"></select>
    <button data-back title="The op that was selected before">← Back</button>
    <button data-step="-1" title="Previous match or finding">◀</button>
    <button data-step="1" title="Next match or finding">Next ▶</button>
  </div>
  <div class="tfi-panes"><div></div><div class="tfi-panel"></div></div>`;

// As much of a widget's model as canvas.js and panel.js use.
function modelOf(state, send) {
  const listeners = {};
  return {
    send,
    get: (name) => state[name],
    on: (event, listener) => { listeners[event] = listener; },
    set(changes) {
      Object.assign(state, changes);
      for (const name of Object.keys(changes)) listeners[`change:${name}`]?.();
    },
  };
}

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// In the order of the live explorer's search.
function exactFirst(ops, query) {
  const name = query.toLowerCase().replace(/^[ “”]+|[ “”]+$/g, "");
  const hasOpName = (op) => op.name.toLowerCase() === name;
  const hasOwnName = (op) => op.own.includes(name) || op.layer.endsWith(`.${name.replaceAll("/", ".")}`);
  const isExact = ops.some(hasOpName) ? hasOpName : hasOwnName;
  return [...ops.filter(isExact), ...ops.filter((op) => !isExact(op))];
}

function start({ first, subgraphs }) {
  document.body.insertAdjacentHTML("beforeend", PAGE);
  const [search, status, chooser, back] = ["input", "[role=status]", "select", "[data-back]"]
    .map((selector) => document.querySelector(selector));
  const allOps = subgraphs.flatMap((subgraph) => subgraph.ops.map((op, index) => Object.assign(op, { subgraph, index })));
  const canvas = modelOf({ drawing: {}, selected: -1, near: -1, matches: null }, receive);
  const panel = modelOf({ value: "" }, follow);
  const history = [];
  let [subgraph, selected, matches, visits] = [null, null, null, 0];

  function draw(key, anchor = null) {
    const offers = Object.keys(subgraph.views).length > 1 ? ["overview"] : [];
    canvas.set({ drawing: { ...subgraph.backdrop, ...subgraph.views[key], view: visits, anchor, offers } });
  }

  function enter(next) {
    [subgraph, selected, visits] = [next, null, visits + 1];
    chooser.selectedIndex = subgraphs.indexOf(next);
    canvas.set({ selected: -1, near: -1 });
    panel.set({ value: subgraph.help });
    draw("");
  }

  // The canvas knows an op by its position in the outline, which has the ops inside composites too.
  function opAt(position) {
    const place = subgraph.outline[position];
    return place && subgraphs[place[0]].ops[place[1]];
  }

  function positionOf(op, near) {
    const positions = subgraph.outline.flatMap((_, position) => (opAt(position) === op ? [position] : []));
    return positions.sort((a, b) => Math.abs(a - near) - Math.abs(b - near))[0];
  }

  function select(op, isRemembered = true, near = canvas.get("selected")) {
    if (!op) return;
    if (isRemembered && selected && selected !== op) history.push(selected);
    back.disabled = !history.length;
    if (positionOf(op, near) === undefined) enter(op.subgraph);
    selected = op;
    const position = positionOf(op, near);
    canvas.set({ selected: position, near: position });
    if (!document.querySelector(`.op[data-index="${position}"]`)) draw(subgraph.outline[position][2]);
    panel.set({ value: op.panel });
  }

  const selectAt = (position) => select(opAt(position), true, position);


  function receive({ type, index, group }) {
    if (type === "op") selectAt(index);
    else if (type === "step") selectAt(canvas.get("selected") + index);
    else if (type === "overview") enter(subgraph);
    else if (type === "close") draw(subgraph.views[group].outer, group);
    else if (type === "open") {
      draw(group, group);
      panel.set({ value: subgraph.views[group].panel });
    } else panel.set({ value: subgraph.tensors[index] });
  }

  function follow({ goal }) {
    const [kind, place, index] = goal.split(" ");
    if (kind === "op") select(subgraphs[place].ops[index]);
    else enter(subgraphs[place]);
  }

  const findings = allOps.filter((op) => op.isFinding);
  const steppers = document.querySelectorAll("[data-step]");

  function offerSteps() {
    for (const button of steppers) button.disabled = !(matches ?? findings).length;
  }

  function step(by) {
    const stops = matches ?? findings;
    const now = stops.indexOf(selected);
    select(stops.at(now < 0 ? Math.min(by, 0) : (now + by) % stops.length));
  }

  search.oninput = () => {
    const words = search.value.toLowerCase().split(/[\s…“”]+/).filter(Boolean);
    const tests = words.map((word) => {
      if (/^#?\d+$/.test(word)) return (op) => op.index === Number(word.replace("#", ""));
      if (allOps.some((op) => op.version === word)) return (op) => op.version === word;
      const isOpName = allOps.some((op) => op.name.toLowerCase() === word);
      return (op) => (isOpName ? op.name.toLowerCase() : op.words).includes(word);
    });
    const wasSearching = matches !== null;
    matches = words.length ? exactFirst(allOps.filter((op) => tests.every((test) => test(op))), search.value) : null;
    status.textContent = matches ? `${matches.length.toLocaleString("en")} found` : "";
    offerSteps();
    select(matches?.[0], !wasSearching);
  };
  search.onkeydown = (event) => { if (event.key === "Enter") step(1); };
  for (const button of steppers) button.onclick = () => step(Number(button.dataset.step));
  offerSteps();
  back.onclick = () => select(history.pop(), false);
  back.disabled = true;
  for (const { label } of subgraphs) chooser.add(new Option(label));
  chooser.hidden = subgraphs.length < 2;
  chooser.onchange = () => enter(subgraphs[chooser.selectedIndex]);

  const [left, right] = document.querySelector(".tfi-panes").children;
  renderCanvas({ model: canvas, el: left });
  renderPanel({ model: panel, el: right });
  enter(subgraphs[first]);
}

unpack(document.body.dataset.graph).then(start);
