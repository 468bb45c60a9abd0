// One photo's card, from the moment it is chosen to its answer or its failure.
import { answerParts, headline } from "./answer.js";
import { button, element, jpegUrl } from "./dom.js";
import { evidenceParts } from "./evidence.js";
import { Mark } from "./marks.js";
import { Problem, folder, tooLarge, unreadable } from "./problems.js";
import { inTurn } from "./queue.js";
import { call } from "./server.js";
import { start } from "./startup.js";

// A photo takes well under a second, so by now something is amiss.
const SLOW_AFTER_MS = 10_000;

let cardsMade = 0;

export class Card {
  mark = null;
  #number = ++cardsMade;
  #title = element("h2", {});
  #body = element("div", { className: "body" });
  #preview = element("img", { alt: "", onerror: () => this.#preview.removeAttribute("src") });
  #upload;
  #fileUrl;
  #onAnswer;
  #request;

  constructor(upload, onAnswer) {
    [this.#upload, this.#onAnswer] = [upload, onAnswer];
    this.#preview.src = this.#fileUrl = URL.createObjectURL(upload.file);
    const number = element("b", {}, String(this.#number));
    const name = element("p", { className: "name", title: upload.file.name }, number, upload.file.name);
    const remove = Object.assign(button("×", () => this.#remove()), { className: "remove", ariaLabel: "Remove" });
    const heading = element("div", { role: "status" }, name, this.#title);
    const preview = element("div", { className: "preview" }, this.#preview);
    this.element = element("article", {}, element("header", {}, preview, heading, remove), this.#body);
    this.#locate();
  }

  async #locate() {
    this.#request?.abort();
    const { signal } = (this.#request = new AbortController());
    this.mark?.remove();
    this.mark = null;
    this.#show("waiting", "Waiting…");
    try {
      if (this.#upload.isFolder) throw folder();
      const { max_photo_bytes: limit } = await start();
      if (this.#upload.file.size > limit) throw tooLarge(this.#upload.file.size, limit);
      const explanation = await inTurn(() => this.#send(signal));
      if (!signal.aborted) this.#showAnswer(explanation);
    } catch (error) {
      if (!signal.aborted) this.#showFailure(error);
    }
  }

  async #send(signal) {
    signal.throwIfAborted();
    this.#show("waiting", "Looking…");
    // Read here, since fetch reports a file that has gone as a failure of the network.
    const body = await this.#upload.file.arrayBuffer().catch(() => Promise.reject(unreadable()));
    const slow = setTimeout(() => this.#show("waiting", "Still looking…", this.#retry()), SLOW_AFTER_MS);
    try {
      return await call("explain", { method: "POST", body, signal });
    } finally {
      clearTimeout(slow);
    }
  }

  #showAnswer(explanation) {
    const { result, preview } = explanation;
    // Browsers cannot show HEIC or RAW themselves.
    if (preview && !this.#preview.naturalWidth) this.#preview.src = jpegUrl(preview);
    this.mark = Mark.of(explanation, this.#number, () => this.element.scrollIntoView({ block: "nearest" }));
    const parts = [...answerParts(explanation, this.mark), ...evidenceParts(explanation)];
    this.#show(result.status, headline(result), ...parts, !result.location && this.#retry());
    this.#onAnswer();
  }

  #showFailure(error) {
    const title = error instanceof Problem ? error.title : "The page could not show the answer";
    this.#show("failed", title, element("p", {}, error.message), !this.#upload.isFolder && this.#retry());
  }

  #retry() {
    return element("div", { className: "actions" }, button("Try again", () => this.#locate()));
  }

  #show(state, title, ...parts) {
    this.element.className = `card ${state}`;
    this.#title.textContent = title;
    this.#body.replaceChildren(...parts.filter((part) => part));
  }

  #remove() {
    this.#request.abort();
    this.mark?.remove();
    this.mark = null;
    URL.revokeObjectURL(this.#fileUrl);
    this.element.remove();
  }
}
