// One answer on the map: a pin with its radius and references, or the outline of a region. Never a rejected guess.
import { element } from "./dom.js";
import { hasStreets, lookAt, map, onNearestCopy } from "./map.js";

// A region's confidence is that of lying this near to its city.
export const REGION_M = 25_000;
// The offline map has nothing finer than coasts, rivers and towns, so it needs this much to show where a place is.
const SURROUNDINGS_M = 30_000;
// A view reaches this much further than what it must show.
const MARGIN = 1.25;
// Above every label.
const PIN_LAYER = 10_000;

export class Mark {
  #layer = L.layerGroup().addTo(map);
  #parts = [];
  #follow = () => {
    const longitude = onNearestCopy(this.position).lng;
    for (const [part, position] of this.#parts) part.setLatLng(onNearestCopy(position, longitude));
  };

  /** Null for an answer with nothing to draw. */
  static of(explanation, number, onclick) {
    const { location, region } = explanation.result;
    return location || region?.city ? new Mark(explanation, number, onclick) : null;
  }

  constructor({ result, references, guesses }, number, onclick) {
    this.position = result.location ?? result.region;
    this.radius = result.location?.radius_m ?? REGION_M;
    this.townDistance = (result.place?.distance_km ?? 0) * 1000;
    const className = result.location ? "radius" : "region";
    this.#add(L.circle([0, 0], { radius: this.radius, className, interactive: false }), this.position);
    if (result.location) {
      const icon = L.divIcon({ className: "pin", iconSize: null, html: element("span", {}, String(number)) });
      this.#add(L.marker([0, 0], { icon, zIndexOffset: PIN_LAYER }).on("click", onclick), this.position);
    }
    for (const reference of guesses[0]?.rejected ? [] : references) {
      this.#add(L.circleMarker([0, 0], { radius: 4, className: "reference", interactive: false }), reference);
    }
    this.#follow();
    map.on("moveend", this.#follow);
  }

  #add(part, position) {
    this.#parts.push([part.addTo(this.#layer), position]);
  }

  showSurroundings() {
    lookAt(this.position, MARGIN * Math.max(SURROUNDINGS_M, this.radius, this.townDistance));
  }

  showCloseUp() {
    lookAt(this.position, MARGIN * this.radius);
  }

  show() {
    if (hasStreets) this.showCloseUp();
    else this.showSurroundings();
  }

  remove() {
    map.off("moveend", this.#follow);
    this.#layer.remove();
  }
}
