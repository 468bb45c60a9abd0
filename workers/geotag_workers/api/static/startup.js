// What the page asks the server once: its settings, and the index's landmarks.
import { button, byId } from "./dom.js";
import { showLandmarks } from "./landmarks.js";
import { useStreetTiles } from "./map.js";
import { call } from "./server.js";

let loading;

/** Resolves to the settings. After a failure, the next call tries again. */
export function start() {
  loading ??= load().catch((problem) => {
    loading = undefined;
    byId("known").replaceChildren(`${problem.title}. ${problem.message} `, button("Try again", startQuietly));
    throw problem;
  });
  return loading;
}

/** For callers with nothing to add to the notice that a failure puts under the map. */
export const startQuietly = () => start().catch(() => {});

async function load() {
  const settings = await call("page-settings");
  const landmarks = await call("landmarks");
  if (settings.tile_url) useStreetTiles(settings.tile_url, settings.tile_attribution);
  showLandmarks(landmarks);
  return settings;
}
