// What the index knows: its landmarks on the map, their number, and a box to find one by name.
import { byId, element } from "./dom.js";
import { counted } from "./format.js";
import { labelLandmarks } from "./labels.js";
import { lookAtAll } from "./map.js";

export function showLandmarks(landmarks) {
  labelLandmarks(landmarks);
  if (!landmarks.length) {
    byId("known").textContent = "The index has no named landmarks. It can still match the places in its photos.";
    return;
  }
  lookAtAll(landmarks);
  const dot = element("i", { className: "landmark" });
  byId("known").replaceChildren(dot, `The index knows ${counted(landmarks.length, "named landmark")}.`);
  offerSearch(landmarks);
}

function offerSearch(landmarks) {
  const box = byId("find");
  for (const name of [...new Set(landmarks.map(({ label }) => label))].sort()) {
    byId("landmark-names").append(element("option", { value: name }));
  }
  box.hidden = false;
  box.addEventListener("input", () => {
    const wanted = box.value.trim().toLowerCase();
    const found = landmarks.filter(({ label }) => label.toLowerCase().includes(wanted));
    if (found.length) lookAtAll(found);
  });
}
