// The pictures behind an answer. Those of rejected guesses are no evidence, and stay folded away.
import { element, jpeg } from "./dom.js";
import { distance, nearTown, percent } from "./format.js";

export function evidenceParts({ result, threshold, picture, guesses }) {
  const all = guesses.map((guess, rank) => ({ ...guess, confidence: result.candidates[rank].confidence }));
  const accepted = all.find(({ rejected }) => !rejected);
  const rejected = all.filter(({ rejected }) => rejected);
  return [accepted && matches(picture, accepted), rejected.length && foldedAway(rejected, threshold)];
}

function matches(picture, guess) {
  const figure = (content, caption) => element("figure", {}, content, element("figcaption", {}, caption));
  const references = guess.pictures.map((reference) => jpeg(reference, "A reference that the photo matches"));
  return element(
    "div",
    { className: "evidence" },
    figure(
      jpeg(picture, "The photo, with its matched regions marked"),
      "Red dots match only this place. Blue ones match other places too.",
    ),
    figure(
      element("div", { className: "references" }, ...references),
      "The references that it matches best. The close-up marks where they were taken.",
    ),
  );
}

function foldedAway(guesses, threshold) {
  const summary = `${guesses.length} rejected ${guesses.length === 1 ? "guess" : "guesses"}`;
  const items = guesses.map((guess) =>
    element(
      "li",
      {},
      guess.pictures.length && jpeg(guess.pictures[0], "A reference of this guess"),
      element("p", {}, nearTown(guess.place), element("span", { className: "note" }, whyRejected(guess, threshold))),
    ),
  );
  return element("details", {}, element("summary", {}, summary), element("ul", {}, ...items));
}

function whyRejected({ confidence, distance_m }, threshold) {
  const sureness = `its confidence is ${percent(confidence)}`;
  if (confidence < threshold) return `Rejected: ${sureness}, and a pin needs ${percent(threshold)}.`;
  if (distance_m === null) return `Rejected, although ${sureness}.`;
  return `Rejected: it lies ${distance(distance_m)} from the answer, although ${sureness}.`;
}
