// Runs inside the frame, in place of Netron's own host, which is the part that calls the network.

const nonce = document.currentScript.nonce;
const tell = (message) => parent.postMessage(message, "*");
const scriptUrl = (source) => URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
const darkRules = [...document.styleSheets]
  .flatMap((sheet) => [...sheet.cssRules])
  .filter((rule) => rule.media?.mediaText.includes("prefers-color-scheme: dark"));

function setTheme(dark) {
  for (const rule of darkRules) rule.media.mediaText = dark ? "all" : "not all";
}

class Host {
  window = window;
  document = document;
  type = "Notebook";
  #settings = new Map();

  constructor(assets) {
    this.assets = assets;
    this.version = assets.version;
  }

  environment(name) {
    const platform = navigator.platform.startsWith("Mac") ? "darwin" : undefined;
    return { name: "Netron", menu: true, platform }[name];
  }

  view(view) { this.viewer = view; }
  start() {}
  event() {}
  update() {}
  openURL() {}
  get(name) { return this.#settings.get(name); }
  set(name, value) { this.#settings.set(name, value); }
  delete(name) { this.#settings.delete(name); }
  exception(error) { console.warn(error); }
  export(name, blob) { tell({ type: "export", name, blob }); }
  require(id) { return import(`netron/${id.replace("./", "")}.js`); }

  async asset(file) {
    if (!(file in this.assets.data)) throw new Error(`${file} is not part of this viewer.`);
    return this.assets.data[file];
  }

  // A frame with no origin can start only a classic worker, so the layout module loses its export.
  worker() {
    const dagre = this.assets.modules["dagre.js"].replace(/^export .*$/m, "");
    const serve = () => {
      self.onmessage = ({ data }) => {
        try {
          dagre.layout(data.nodes, data.edges, data.layout, data.state);
          self.postMessage(data);
        } catch (error) {
          self.postMessage({ type: "error", message: error.message });
        }
      };
    };
    return new Worker(scriptUrl(`"use strict";${dagre};(${serve})()`));
  }

  async execute(command) {
    if (command === "about") this.viewer.about();
    if (command === "open") await this.message("To open another model, call inspector.netron(path).", true, "OK");
    if (command === "report-issue") await this.message("This viewer makes no outside request.", true, "OK");
  }

  // With no text, takes the message down.
  message(text, isAlert, action) {
    const button = document.getElementById("message-button");
    document.getElementById("message-text").textContent = text ?? "";
    document.body.classList.remove("alert", "notification");
    if (text) document.body.classList.add(isAlert ? "alert" : "notification");
    button.textContent = action ?? "";
    button.style.display = action ? "" : "none";
    return new Promise((resolve) => {
      button.onclick = () => resolve(void this.message());
    });
  }
}

// Not through Netron's attachments, which cannot tell subgraphs apart, and come last in the sidebar.
function annotate(model, notes, NodeSidebar) {
  const { addProperty } = NodeSidebar.prototype;
  NodeSidebar.prototype.addProperty = function (name, ...rest) {
    const item = addProperty.call(this, name, ...rest);
    const rows = name === "identifier" ? this._node.notes : null;
    for (const row of rows ?? []) addProperty.call(this, ...row).element.firstChild.style.whiteSpace = "normal";
    return item;
  };
  model.metadata.push(...notes.model.map(([name, value]) => ({ name, value, type: "attribute" })));
  model.modules.forEach((graph, subgraph) => {
    const withheld = new Set(notes.withheld[subgraph]);
    graph.nodes.forEach((node, index) => {
      node.notes = notes.rows[notes.ops[subgraph][index]];
      for (const { initializer, identifier } of node.inputs.flatMap((input) => input.value)) {
        if (!withheld.has(Number(identifier))) continue;
        initializer._data = null;
        initializer.category = "Weights left in the kernel";
      }
    });
  });
}

async function open({ assets, name, identifier, bytes, notes }) {
  const imports = Object.entries(assets.modules).map(([file, source]) => [`netron/${file}`, scriptUrl(source)]);
  const textContent = JSON.stringify({ imports: Object.fromEntries(imports) });
  document.head.append(Object.assign(document.createElement("script"), { type: "importmap", nonce, textContent }));
  // Netron finds the styles of an exported picture by this name.
  Object.defineProperty(document.getElementById("grapher").sheet, "href", { value: "/grapher.css" });
  document.title = name;

  const host = new Host(assets);
  try {
    const [{ View, NodeSidebar }, { BinaryStream }] = await Promise.all([host.require("view"), host.require("base")]);
    const view = new View(host);
    await view.start();
    const model = await view.open({
      identifier,
      stream: new BinaryStream(bytes),
      asset: (file) => host.asset(file),
      fetch: (file) => host.asset(file),
      require: (id) => host.require(id),
      error: (error) => host.exception(error),
    });
    if (!model) throw new Error("The layout was cancelled.");
    annotate(model, notes, NodeSidebar);
    view.show(null);
    tell({ type: "drawn" });
  } catch (error) {
    host.message(`Netron did not draw this model. ${error.message} Try inspector.explore.`, true);
  }
}

window.addEventListener("message", ({ source, data }) => {
  if (source !== parent) return;
  setTheme(data.dark);
  if (data.type === "open") open(data);
});
tell({ type: "ready" });
