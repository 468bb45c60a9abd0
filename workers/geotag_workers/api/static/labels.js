// The landmarks and towns in view, each named where there is room for it.
import { element } from "./dom.js";
import { hasStreets, map, onNearestCopy } from "./map.js";

// Landmarks closer together than this share one dot, which keeps a large index quick to draw.
const DOT_PIXELS = 10;
// A name's box is estimated from these, since measuring each would lay the page out again.
const LETTER_PIXELS = 7.5;
const LINE_PIXELS = 16;
const MAX_NAME_PIXELS = 180;
// Above the dots that have no room for a name.
const NAME_LAYER = 1000;

const layer = L.layerGroup().addTo(map);
let landmarks = [];
let towns = [];
let townRequest;

export function labelLandmarks(known) {
  landmarks = known;
  draw();
}

/** Where a name may go around its dot, the preferred side first. The sides are classes in page.css. */
function nameBoxes(name, point) {
  const [width, gap] = [Math.min(name.length * LETTER_PIXELS, MAX_NAME_PIXELS), DOT_PIXELS / 2];
  const box = (left, top, across) => L.bounds(point.add([left, top]), point.add([left + across, top + LINE_PIXELS]));
  return Object.entries({
    right: box(-gap, -LINE_PIXELS / 2, width + DOT_PIXELS),
    left: box(-width - gap, -LINE_PIXELS / 2, width + DOT_PIXELS),
    below: box(-width / 2, gap, width),
  });
}

function draw() {
  const [view, dots, taken] = [L.bounds([0, 0], map.getSize()), new Set(), []];
  const isFree = ([, box]) => view.contains(box) && !taken.some((other) => other.overlaps(box));

  function place(kind, name, position) {
    const where = onNearestCopy(position);
    const point = map.latLngToContainerPoint(where);
    const dot = point.divideBy(DOT_PIXELS).floor().toString();
    if (!view.contains(point) || dots.has(dot)) return;
    const [side, box] = nameBoxes(name, point).find(isFree) ?? [""];
    if (!box && kind === "town") return;
    dots.add(dot);
    if (box) taken.push(box);
    const icon = L.divIcon({ className: `${kind} ${side}`, iconSize: null, html: element("span", {}, box && name) });
    L.marker(where, { icon, title: name, keyboard: false, zIndexOffset: box ? NAME_LAYER : 0 }).addTo(layer);
  }

  layer.clearLayers();
  for (const landmark of landmarks) place("landmark", landmark.label, landmark);
  // Street tiles name the towns themselves.
  if (!hasStreets) for (const town of towns) place("town", town.name, town);
}

async function fetchTowns() {
  townRequest?.abort();
  townRequest = new AbortController();
  const [corner, size] = [map.getPixelBounds().min.round(), map.getSize()];
  const frame = { zoom: Math.round(map.getZoom()), left: corner.x, top: corner.y, width: size.x, height: size.y };
  const response = await fetch(`map/towns?${new URLSearchParams(frame)}`, { signal: townRequest.signal });
  if (response.ok) towns = await response.json();
}

function update() {
  draw();
  // The map is still of use without new towns, and the cards say when the server is down.
  if (!hasStreets) fetchTowns().then(draw, () => {});
}

map.on("moveend", update);
update();
