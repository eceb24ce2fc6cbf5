// Sends a file a piece at a time: Jupyter drops the connection at a message of 10 MB.

const PIECE = 2 ** 21;

function render({ model, el }) {
  el.classList.add("tfi-upload");
  el.innerHTML = `<button class="jupyter-button widget-button"></button><input type="file" hidden><span></span>`;
  const [button, input, status] = el.children;
  button.textContent = model.get("label");
  input.accept = model.get("accept");
  let file = null;

  async function sendFrom(offset) {
    status.textContent = `${Math.floor((100 * offset) / (file.size || 1))}% of ${file.name}`;
    try {
      const piece = await file.slice(offset, offset + PIECE).arrayBuffer();
      model.send({ name: file.name, size: file.size, offset }, undefined, [piece]);
    } catch (error) {
      finish(`${file.name} cannot be read: ${error.message}`);
    }
  }

  function finish(words) {
    file = null;
    input.value = "";
    button.disabled = false;
    status.textContent = words;
  }

  button.onclick = () => input.click();
  input.onchange = () => {
    [file] = input.files;
    button.disabled = Boolean(file);
    if (file) sendFrom(0);
  };
  model.on("msg:custom", ({ next, error }) => {
    if (!file) return;
    if (next === undefined) finish(error ?? "");
    else sendFrom(next);
  });
}

export default { render };
