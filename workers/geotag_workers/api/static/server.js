// Calling the API. Whatever fails is thrown as a Problem.
import { closeLogin, credentials, replaceCredentials } from "./login.js";
import { foreignReply, refusal, timedOut, unreachable } from "./problems.js";

// The server allows a photo 60 s to arrive, and by default as long to decode.
const TIMEOUT_S = 120;

/** The reply's JSON. Waits for the user whenever the server wants a token. */
export async function call(path, request = {}) {
  for (;;) {
    const used = credentials;
    const { status, text } = await send(path, { ...request, headers: used.headers });
    const answer = parse(text, status);
    if (status === 401) {
      await replaceCredentials(used);
      continue;
    }
    closeLogin();
    const error = answer.error ?? answer.result?.error;
    if (error?.code && error.message) throw refusal(error);
    if (status !== 200) throw foreignReply(status);
    return answer;
  }
}

async function send(path, request) {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), TIMEOUT_S * 1000);
  try {
    const signal = AbortSignal.any([deadline.signal, request.signal].filter(Boolean));
    const response = await fetch(path, { ...request, signal });
    return { status: response.status, text: await response.text() };
  } catch {
    throw deadline.signal.aborted ? timedOut(TIMEOUT_S) : unreachable();
  } finally {
    clearTimeout(timer);
  }
}

function parse(text, status) {
  try {
    return JSON.parse(text);
  } catch {
    throw foreignReply(status);
  }
}
