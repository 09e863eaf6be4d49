// Calls to the server. docs/viewer.md describes each.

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

/** Where the player gets its recordings. A saved page has a source of the same shape. */
export function serverSource(info) {
  return {
    coordinates: info.coordinates,
    details: (subject) => get("recording", subjectOf(subject)),
    poses: (subject, start, end) => get("poses", { ...subjectOf(subject), start, end }),
  };
}
