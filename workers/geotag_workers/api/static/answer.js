// An answer in words: what it is, what it rests on, and what can be done with its position.
import { button, element } from "./dom.js";
import { degrees, distance, nearTown, percent, town } from "./format.js";
import { revealMap } from "./map.js";
import { REGION_M } from "./marks.js";

// Streets and single buildings.
const LINK_ZOOM = 17;

export function headline({ location, landmark, place, region }) {
  if (location) return landmark?.label ?? nearTown(place);
  return region ? `No pin, but probably ${region.city ? "near" : "in"} ${town(region)}` : "Not located";
}

export function answerParts(explanation, mark) {
  const { location, landmark, place, degraded } = explanation.result;
  const position = location && element("span", { className: "position" }, degrees(location));
  return [
    location && element("p", {}, position, `, within ${distance(location.radius_m)}`),
    location && landmark && element("p", {}, nearTown(place)),
    basis(explanation),
    degraded && element("p", { className: "note" }, "Part of the index was out of reach, and was not searched."),
    mark && actions(location, position, mark),
  ];
}

function basis({ result, threshold, guesses }) {
  const restsOn = (what, how) =>
    element("p", { className: "basis" }, element("b", {}, `Rests on ${what}.`), ` ${how}`);
  const chance = `The chance that the pin is within 1 km is ${percent(result.confidence)}.`;
  if (result.source === "visual") return restsOn("pixels", `The photo matches references in the index. ${chance}`);
  if (result.source === "time") {
    return restsOn("time", `The position comes from other shots, or a track, from around the same moment. ${chance}`);
  }
  if (result.source === "exif") {
    const isConfirmed = guesses.some(({ rejected }) => !rejected);
    return restsOn("GPS", `The photo carries this position itself.${isConfirmed ? " Its pixels agree." : ""}`);
  }
  if (result.region) {
    const { city, confidence } = result.region;
    const claim = city ? `within ${distance(REGION_M)} of that city` : "in that country";
    return restsOn("words", `Its tags or title point there. The chance that it was taken ${claim} is ${percent(confidence)}.`);
  }
  const reason = guesses.length
    ? `No guess reached the confidence of ${percent(threshold)} that a pin needs.`
    : "Nothing in the index matches it.";
  return element("p", { className: "basis" }, `${reason} The index may not have this place.`);
}

function actions(location, position, mark) {
  const view = (label, show) =>
    button(label, () => {
      show();
      revealMap();
    });
  return element(
    "div",
    { className: "actions" },
    view("Show on map", () => mark.showSurroundings()),
    location && view("Close-up", () => mark.showCloseUp()),
    location && copyButton(position),
    location && mapLink(location),
  );
}

function copyButton(position) {
  const copy = button("Copy position", async () => {
    try {
      await navigator.clipboard.writeText(position.textContent);
      copy.textContent = "Copied";
    } catch {
      // Browsers give the clipboard only to HTTPS and loopback.
      getSelection().selectAllChildren(position);
      copy.textContent = "Selected: now copy it";
    }
  });
  copy.addEventListener("blur", () => (copy.textContent = "Copy position"));
  return copy;
}

function mapLink({ lat, lon }) {
  const href = `https://www.openstreetmap.org/?mlat=${lat}&mlon=${lon}#map=${LINK_ZOOM}/${lat}/${lon}`;
  return element("a", { href, target: "_blank", rel: "noreferrer" }, "Open in OpenStreetMap");
}
