// Photos are sent a few at a time. A browser has six connections to a host, and the map needs some of them.
const AT_ONCE = 3;

const waiting = [];
let running = 0;

export async function inTurn(work) {
  if (running < AT_ONCE) running++;
  else await new Promise((resolve) => waiting.push(resolve));
  try {
    return await work();
  } finally {
    if (waiting.length) waiting.shift()();
    else running--;
  }
}
