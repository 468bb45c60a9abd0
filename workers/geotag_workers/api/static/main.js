// Turns the photos that are chosen, dropped or pasted into cards.
import { Card } from "./card.js";
import { byId } from "./dom.js";
import { lookAtAll } from "./map.js";
import { startQuietly } from "./startup.js";

let latestCards = [];

function add(uploads) {
  if (!uploads.length) return;
  const cards = uploads.map((upload) => new Card(upload, () => followAnswers(cards)));
  byId("cards").prepend(...cards.map((card) => card.element));
  cards[0].element.scrollIntoView({ block: "nearest" });
  latestCards = cards;
}

/** The map keeps the photos that came last in view. A late answer to an earlier one does not pull it away. */
function followAnswers(cards) {
  const marks = cards === latestCards ? cards.map((card) => card.mark).filter(Boolean) : [];
  if (marks.length === 1) marks[0].show();
  else if (marks.length) lookAtAll(marks.map((mark) => mark.position));
}

function transferred({ items }) {
  const files = [...items].filter(({ kind }) => kind === "file");
  return files.map((item) => ({ file: item.getAsFile(), isFolder: item.webkitGetAsEntry()?.isDirectory }));
}

byId("photos").addEventListener("change", ({ target }) => {
  add([...target.files].map((file) => ({ file })));
  // Otherwise choosing the same file again is no change, and nothing happens.
  target.value = "";
});
addEventListener("paste", (event) => add(transferred(event.clipboardData)));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  add(transferred(event.dataTransfer));
});
startQuietly();
