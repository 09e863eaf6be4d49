// Calls to the server. api/openapi.json describes each.

import { amend, current, encode, subjectOf } from "./address.js";

/** Move a token from the address to the browser's storage, so that a copied link does not hold it. */
export function keepToken() {
  const { token } = current();
  if (!token) return;
  localStorage.setItem("token", token);
  amend({ token: null });
}

export async function request(method, route, parameters = {}, body = undefined) {
  const token = localStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`api/${route}?${encode(parameters)}`, { method, headers, body }).catch(() => {
    throw new Error("The server does not answer. Is `mwes serve` still running?");
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({ error: "The server failed; its terminal says why." }));
  throw Object.assign(new Error(answer.error), { status: response.status });
}

export const get = async (route, parameters) => (await request("GET", route, parameters)).json();

const MAX_BATCH = 200; // as in api.py
const waiting = [];

/** Like `get`, but all that are asked for at the same moment go in one request. */
function getWithOthers(route, parameters) {
  if (waiting.length % MAX_BATCH === 0) queueMicrotask(sendWaiting);
  return new Promise((resolve, reject) =>
    waiting.push({ line: `${route}?${encode(parameters)}`, resolve, reject }),
  );
}

async function sendWaiting() {
  const asked = waiting.splice(0, MAX_BATCH);
  try {
    const answers = await (
      await request("POST", "batch", {}, asked.map(({ line }) => line).join("\n"))
    ).json();
    answers.forEach((answer, index) =>
      answer.error ? asked[index].reject(new Error(answer.error)) : asked[index].resolve(answer),
    );
  } catch (error) {
    for (const { reject } of asked) reject(error);
  }
}

/** Where the player gets its recordings. A saved page has a source of the same shape. */
export function serverSource(info) {
  return {
    coordinates: info.coordinates,
    details: (subject) => getWithOthers("recording", subjectOf(subject)),
    poses: (subject, start, end) => getWithOthers("poses", { ...subjectOf(subject), start, end }),
  };
}
