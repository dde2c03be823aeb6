// Conditional requests, which keep one user's change from undoing another's.
import { request, send } from "./api.js";

/** Reads a record, its JSON source, and the `ifMatch` header that holds a change to this version of it. */
export async function getVersion(route, signal) {
  const response = await request(route, { signal });
  const source = await response.text();
  const etag = response.headers.get("ETag");
  return { route, source, record: JSON.parse(source), ifMatch: etag ? { "If-Match": etag } : {} };
}

export const isConflict = (error) => error.status === 412;

/** A PUT that replaces nothing. If the record exists, it fails with the message given. */
export async function putNew(route, body, whenTaken) {
  try {
    await send("PUT", route, body, { "If-None-Match": "*" });
  } catch (cause) {
    throw isConflict(cause) ? new Error(whenTaken, { cause }) : cause;
  }
}
