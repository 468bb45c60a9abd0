// The map itself: its background, its scale, and where it looks.
import { element } from "./dom.js";

// As in page.py.
const MAX_ZOOM = 19;
// A view of several places stops here, where a town and its neighbours are still in sight.
const OVERVIEW_ZOOM = 9;
const PADDING = [36, 36];

export const map = L.map("map", { maxZoom: MAX_ZOOM, worldCopyJump: true, attributionControl: false });
export let hasStreets = false;

map.setView([25, 10], 1);
L.tileLayer("map/{z}/{x}/{y}.svg", { maxZoom: MAX_ZOOM }).addTo(map);
L.control.scale({ imperial: false }).addTo(map);
// The map's box also changes without the window, as when the login form goes.
new ResizeObserver(() => map.invalidateSize()).observe(map.getContainer());

export function useStreetTiles(url, credit) {
  hasStreets = true;
  // Leaflet takes the credit as markup. OpenStreetMap's servers refuse a request that does not name its site.
  const attribution = element("span", {}, credit).innerHTML;
  L.control.attribution({ prefix: false }).addTo(map);
  L.tileLayer(url, { maxZoom: MAX_ZOOM, attribution, referrerPolicy: "origin" }).addTo(map);
}

/** The position on the copy of the world that is nearest to a longitude, which matters around the antimeridian. */
export function onNearestCopy({ lat, lon }, longitude = map.getCenter().lng) {
  return L.latLng(lat, lon + 360 * Math.round((longitude - lon) / 360));
}

export function lookAt({ lat, lon }, reachMetres) {
  map.fitBounds(L.latLng(lat, lon).toBounds(2 * reachMetres), { animate: false });
}

export function lookAtAll(positions) {
  const around = (longitude) => L.latLngBounds(positions.map((position) => onNearestCopy(position, longitude)));
  const width = (bounds) => bounds.getEast() - bounds.getWest();
  const [atlantic, pacific] = [around(0), around(180)];
  const bounds = width(pacific) < width(atlantic) / 2 ? pacific : atlantic;
  map.fitBounds(bounds, { maxZoom: OVERVIEW_ZOOM, padding: PADDING, animate: false });
}

/** On a phone the map scrolls away above the cards. */
export function revealMap() {
  map.getContainer().scrollIntoView({ block: "nearest" });
}
