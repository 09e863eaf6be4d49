// Searching with files: dropped on the page, or chosen with a button.

import { go } from "./address.js";
import { request } from "./api.js";
import { el, icon } from "./dom.js";
import { notify } from "./wording.js";

/** Returns the button. `most` is the server's limit in bytes. */
export function acceptFiles(most) {
  const veil = el(".veil", { hidden: true });
  const cover = (title, advice) => {
    veil.replaceChildren(el(".state", { role: "status" }, el("h2", {}, title), el("p", {}, advice)));
    veil.hidden = false;
  };

  async function search(files) {
    if (!files.length) return;
    cover(`Reading ${files[0].name}…`, "It is not added to the collection.");
    try {
      if (files.reduce((bytes, file) => bytes + file.size, 0) > most) {
        throw new Error(`An upload may be ${most >> 20} MB at most: use “mwes search” for this one.`);
      }
      const form = new FormData();
      for (const file of files) form.append("files", file);
      const { upload, warnings } = await (await request("POST", "uploads", {}, form)).json();
      warnings.forEach(notify);
      go({ upload });
    } catch (error) {
      notify(error);
    }
    veil.hidden = true;
  }

  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (veil.hidden) cover("Drop to search", "Drop an AMC file together with its ASF.");
  });
  addEventListener("dragleave", (event) => event.relatedTarget || (veil.hidden = true));
  addEventListener("drop", async (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    veil.hidden = true;
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const dropped = items.map((item) =>
      item.webkitGetAsEntry()?.isDirectory ? filesIn(item.webkitGetAsEntry()) : item.getAsFile(),
    );
    search((await Promise.all(dropped)).flat());
  });

  const chooser = el("input", { type: "file", multiple: true, hidden: true });
  chooser.addEventListener("change", () => {
    search([...chooser.files]);
    chooser.value = "";
  });
  document.body.append(veil, chooser);
  const label = "Search with a file";
  return el(
    "button.primary",
    { "aria-label": label, onclick: () => chooser.click() },
    icon("upload"),
    el("span.wide-only", {}, label),
  );
}

/** The files directly in a dropped folder, such as a pose estimator's file for each frame. */
async function filesIn(folder) {
  const reader = folder.createReader();
  const files = [];
  for (let batch; (batch = await new Promise((done) => reader.readEntries(done, () => done([])))).length;) {
    files.push(
      ...batch.filter((entry) => entry.isFile).map((entry) => new Promise((done) => entry.file(done))),
    );
  }
  return Promise.all(files);
}
