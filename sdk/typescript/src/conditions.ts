import type { CallOptions } from "./options.js";

/**
 * A record that was read or changed by itself, not in a list. Its `etag` is not enumerable,
 * so a copy, a comparison and JSON see only the record.
 */
export type Tagged<T> = T & { readonly etag?: string };

export interface ChangeOptions extends CallOptions {
  /** Fail with a 412 unless the record still has this `etag`. Undefined or empty is a TypeError, never "no condition". */
  ifMatch?: string;
}

export interface PutOptions extends ChangeOptions {
  /** Fail with a 412 if the record exists. */
  createOnly?: boolean;
}

export function setConditions(headers: Headers, options: PutOptions): void {
  if ("ifMatch" in options) {
    if (!options.ifMatch?.trim()) throw new TypeError("ifMatch is empty: a list's items and a record's copies have no etag, so use get");
    headers.set("If-Match", options.ifMatch);
  }
  if (options.createOnly) headers.set("If-None-Match", "*");
}

export function attachETag(record: unknown, etag: string | null): unknown {
  if (etag && typeof record === "object" && record !== null) Object.defineProperty(record, "etag", { value: etag });
  return record;
}
