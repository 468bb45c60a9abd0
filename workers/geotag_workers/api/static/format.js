// Each kind of figure is rounded here, and nowhere else.
const countries = new Intl.DisplayNames("en", { type: "region" });

export const degrees = ({ lat, lon }) => `${lat.toFixed(5)}, ${lon.toFixed(5)}`;

/** Rounded down, so that a guess just under the threshold does not seem to reach it. */
export function percent(share) {
  const tenths = Math.floor(Number((share * 1000).toFixed(6)));
  return tenths ? `${tenths / 10}%` : "under 0.1%";
}

export function distance(metres) {
  if (metres < 999.5) return `${Math.round(metres)} m`;
  return `${(metres / 1000).toLocaleString("en", { maximumFractionDigits: metres < 10_000 ? 1 : 0 })} km`;
}

/** Rounded up, so that a file just over the limit does not seem to keep to it. */
export const mebibytes = (bytes) => `${Math.ceil(bytes / 2 ** 20).toLocaleString("en")} MiB`;

export const town = ({ city, country }) => [city, country && countries.of(country)].filter(Boolean).join(", ");

/** A town's distance comes in tenths of a kilometre, which metres would overstate. */
export const nearTown = (place) => (place ? besideTown(place) : "On the open sea");

const besideTown = (place) =>
  place.distance_km < 1 ? `In ${town(place)}` : `${distance(place.distance_km * 1000)} from the centre of ${town(place)}`;

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
