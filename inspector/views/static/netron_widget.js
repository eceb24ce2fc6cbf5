// Holds Netron in a frame that has no origin and may make no request. Code and model come over the comm.

const POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data: blob:; worker-src blob:";

function page(assets) {
  const nonce = crypto.getRandomValues(new Uint32Array(4)).join("");
  const html = new DOMParser().parseFromString(assets.page, "text/html");
  html.querySelector("meta[http-equiv]").content = `${POLICY}; script-src 'nonce-${nonce}' blob:`;
  for (const element of html.querySelectorAll("link, script")) element.remove();
  for (const link of html.querySelectorAll("a[href]")) link.removeAttribute("href");
  const style = Object.assign(html.createElement("style"), { id: "grapher", textContent: assets.style });
  html.head.insertBefore(style, html.querySelector("style"));
  html.body.insertAdjacentHTML("beforeend", `<script nonce="${nonce}"></script>`);
  html.body.lastElementChild.textContent = assets.host;
  return `<!DOCTYPE html>${html.documentElement.outerHTML}`;
}

function isDark() {
  const light = document.body.dataset.jpThemeLight;
  return light ? light === "false" : matchMedia("(prefers-color-scheme: dark)").matches;
}

function download(name, blob) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { download: name, href }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function render({ model, el }) {
  const frame = document.createElement("iframe");
  frame.title = "Netron";
  frame.sandbox = "allow-scripts";
  frame.style.cssText = `width: 100%; height: ${model.get("height")}px; box-sizing: border-box;
    border: 1px solid var(--jp-border-color1, #888)`;
  el.classList.add("tfi-netron");
  el.textContent = "Netron opens when the kernel is free.";
  let content;

  const post = (message) => frame.contentWindow?.postMessage(message, "*");
  const fromKernel = (message, [assets, file, notes]) => {
    if (content) return; // another view of this widget asked
    const parse = (buffer) => JSON.parse(new TextDecoder().decode(buffer));
    const bytes = new Uint8Array(file.buffer, file.byteOffset, file.byteLength).slice();
    content = { ...message, assets: parse(assets), notes: parse(notes), bytes };
    frame.srcdoc = page(content.assets);
    el.replaceChildren(frame);
  };
  const fromFrame = ({ source, data }) => {
    if (source !== frame.contentWindow) return;
    // A frame loads again whenever the notebook moves its cell, and then asks again.
    if (data.type === "ready") post({ type: "open", dark: isDark(), ...content });
    if (data.type === "drawn") el.dataset.drawn = "true";
    if (data.type === "export") download(data.name, data.blob);
  };
  const theme = new MutationObserver(() => post({ type: "theme", dark: isDark() }));

  theme.observe(document.body, { attributeFilter: ["data-jp-theme-light"] });
  window.addEventListener("message", fromFrame);
  model.on("msg:custom", fromKernel);
  model.send({ type: "fetch" });
  return () => {
    theme.disconnect();
    window.removeEventListener("message", fromFrame);
    model.off("msg:custom", fromKernel);
  };
}

export default { render };
