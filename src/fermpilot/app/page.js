// NiceGUI shows #popup while it can't reach the app. What was typed then would be lost.
addEventListener("DOMContentLoaded", () => {
  const popup = document.getElementById("popup");
  popup.lastElementChild.textContent = "The app is not answering, so this page is out of date and takes no entries.";
  new MutationObserver(() => {
    const cutOff = (document.getElementById("app").inert = popup.ariaHidden === "false");
    document.title = (cutOff ? "OUT OF DATE: " : "") + document.title.replace("OUT OF DATE: ", "");
  }).observe(popup, { attributes: true });
});

// The uploader sends only a file's name, so its path within a folder is encoded as that name.
function sendFiles(found, zone, refuse) {
  const isTable = (path) => /\.(csv|tsv|txt|dat|xlsx?)$/i.test(path) && !/(^|\/)([.~]|__MACOSX)/.test(path);
  const files = found.filter(([path]) => !path.includes("/") || isTable(path));
  if (!files.length) return refuse();
  getElement(zone).$refs.qRef.addFiles(files.map(([path, file]) => new File([file], encodeURIComponent(path))));
}

async function filesIn(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((done) => entry.file(done))]];
  const reader = entry.createReader();
  const found = [];
  for (let some; (some = await new Promise((done) => reader.readEntries(done))).length; ) {
    for (const inner of some) found.push(...(await filesIn(inner)));
  }
  return found;
}

async function dropFiles(event, zone, refuse) {
  const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  sendFiles((await Promise.all(entries.map(filesIn))).flat(), zone, refuse);
}

function chooseFolder(zone, refuse) {
  const input = Object.assign(document.createElement("input"), { type: "file", webkitdirectory: true });
  input.onchange = () => sendFiles([...input.files].map((file) => [file.webkitRelativePath, file]), zone, refuse);
  input.click();
}
