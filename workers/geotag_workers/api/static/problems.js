// What went wrong, in words that say whose fault it is and what to do.
import { mebibytes } from "./format.js";

export class Problem extends Error {
  constructor(title, advice) {
    super(advice);
    this.title = title;
  }
}

export const folder = () => new Problem("This is a folder", "Open it, and drop the photos that are in it.");

export const unreadable = () =>
  new Problem("This file cannot be read", "It may have been moved or changed. Choose it again.");

export const tooLarge = (bytes, limit) =>
  new Problem("This file is too large", `It has ${mebibytes(bytes)}, and the limit is ${mebibytes(limit)}.`);

export const unreachable = () =>
  new Problem("The server cannot be reached", "Check your connection, and that the server is running.");

export const timedOut = (seconds) =>
  new Problem("The server did not answer", `Nothing came back in ${seconds} seconds. It may be overloaded.`);

/** For a reply that is not geotag's, and so comes from something in between. */
export function foreignReply(status) {
  if (status === 413) return new Problem("This file is too large", "A proxy in front of the server refused its size.");
  if (status < 400) return new Problem("The answer was not geotag's", "If a proxy wants you to sign in, reload the page.");
  return new Problem("The server is not available", `It, or a proxy in front of it, gave HTTP status ${status}.`);
}

const FORMATS = "geotag reads JPEG, HEIC, AVIF, WebP, PNG, TIFF, GIF, BMP and camera RAW.";
const TITLES = {
  damaged_photo: "This photo is damaged",
  too_many_pixels: "This photo has too many pixels",
  decode_timeout: "This photo takes too long to decode",
  busy: "The server is busy",
  forbidden: "The server refused this page",
};

export function refusal({ code, message }) {
  if (code === "not_a_photo") return new Problem("This is not a photo", FORMATS);
  return new Problem(TITLES[code] ?? "That did not work", `${message[0].toUpperCase()}${message.slice(1)}.`);
}
