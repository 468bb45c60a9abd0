// The form that asks for the server's token. The token lives only as long as the page.
import { byId } from "./dom.js";

// No header can carry any other character, so no token has one.
const SENDABLE = /^[\x20-\x7e\xa0-\xff]+$/;

const [form, field, problem] = ["login", "token", "token-problem"].map(byId);
let waiting = [];

/** A new object for each submission, so that a late refusal of an earlier one can be told apart. */
export let credentials = { headers: {} };

function complain(text) {
  problem.textContent = text;
  field.focus();
  field.select();
}

/** Resolves once there are other credentials than the refused ones. */
export async function replaceCredentials(refused) {
  if (refused !== credentials) return;
  if (!waiting.length) {
    form.hidden = false;
    complain(refused.headers.authorization ? "The server did not accept that token." : "");
  }
  await new Promise((resolve) => waiting.push(resolve));
}

export function closeLogin() {
  if (!waiting.length) form.hidden = true;
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const token = field.value.trim();
  if (!SENDABLE.test(token)) {
    complain("A token has only Latin letters, digits and punctuation. Check your keyboard's layout.");
    return;
  }
  problem.textContent = "";
  credentials = { headers: { authorization: `Bearer ${token}` } };
  for (const resolve of waiting) resolve();
  waiting = [];
});
