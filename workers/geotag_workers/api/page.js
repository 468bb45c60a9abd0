// Everything from the server is set as text or as a number, never as markup.
const byId = (id) => document.getElementById(id);
const METRES_A_DEGREE = 111195;
let photo;

const degrees = ({ lat, lon }) => `${lat.toFixed(5)}, ${lon.toFixed(5)}`;
const percent = (share) => `${(Math.floor(share * 1000) / 10).toFixed(1)}%`;

function say(headline, detail) {
  byId("headline").textContent = headline;
  byId("detail").textContent = detail;
}

async function locate(file) {
  if (!file) return;
  photo = file;
  for (const id of ["login", "maps", "evidence", "candidates"]) byId(id).hidden = true;
  say("Looking…", file.name);
  try {
    const token = byId("token").value.trim();
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    const response = await fetch("explain", { method: "POST", body: file, headers });
    const answer = await response.json();
    if (file !== photo) return; // another was dropped meanwhile
    byId("login").hidden = response.status !== 401;
    const error = answer.error ?? answer.result.error;
    if (error) say("That did not work", `${error.message} [${error.code}]`);
    else show(answer);
  } catch (error) {
    if (file === photo) say("The server did not answer", error.message);
  }
}

function show({ result, picture, references }) {
  const { location, place, landmark, candidates } = result;
  if (location) {
    const basis = result.source === "exif" ? "from the photo's own GPS" : `confidence ${percent(result.confidence)}`;
    say(landmark?.label ?? "Located", `${degrees(location)}, within ${Math.round(location.radius_m)} m; ${basis}`);
    byId("place").textContent = `${place.distance_km} km from the centre of ${place.city}, ${place.country}`;
    drawMaps(location, references);
  } else {
    say("Not located", candidates.length ? "No guess is sure enough for a pin." : "Nothing in the index matches it.");
  }
  if (picture) byId("evidence").src = `data:image/jpeg;base64,${picture}`;
  byId("evidence").hidden = !picture;
  const rows = byId("candidates").tBodies[0];
  rows.replaceChildren();
  for (const guess of candidates) {
    const row = rows.insertRow();
    for (const text of [degrees(guess), percent(guess.confidence), guess.references.join(", ")]) {
      row.insertCell().textContent = text;
    }
  }
  byId("candidates").hidden = !candidates.length;
}

function drawMaps(location, references) {
  byId("world-pin").setAttribute("transform", `translate(${location.lon} ${-location.lat})`);
  const scale = (METRES_A_DEGREE * byId("radius").r.baseVal.value) / location.radius_m;
  const dots = references.map(({ lat, lon }) => {
    const dot = document.createElementNS("http://www.w3.org/2000/svg", "circle");
    const east = ((lon - location.lon + 540) % 360) - 180;
    dot.setAttribute("cx", east * Math.cos((location.lat * Math.PI) / 180) * scale);
    dot.setAttribute("cy", (location.lat - lat) * scale);
    dot.setAttribute("r", 2);
    return dot;
  });
  byId("references").replaceChildren(...dots);
  byId("scale").textContent = `The radius of ${Math.round(location.radius_m)} m, and in blue the matching photos`;
  byId("maps").hidden = false;
}

byId("photo").addEventListener("change", (event) => locate(event.target.files[0]));
byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  locate(photo);
});
addEventListener("paste", (event) => locate(event.clipboardData.files[0]));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  locate(event.dataTransfer.files[0]);
});
