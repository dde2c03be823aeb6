// Event types. A schema and an example stay source text, because parsing would round numbers.
import { getAll } from "./api.js";
import { context } from "./context.js";
import { sourcesIn } from "./json.js";

export function parseType(source) {
  const record = JSON.parse(source);
  const sources = sourcesIn(source);
  return { ...record, schema: (record.schema ?? null) === null ? undefined : sources.get("schema"), example: sources.get("example") };
}

/** The organization's own types come first. A customer isn't shown the service's. */
export async function getTypes(signal) {
  const types = await getAll("/event-types", "eventTypes", signal, parseType);
  return [...types.filter(({ builtIn }) => !builtIn), ...types.filter(({ builtIn }) => builtIn && !context.forCustomer)];
}

/** The type's own example, or else its schema's first. */
export function exampleOf({ example, schema }) {
  if (example || !schema) return example;
  return sourcesIn(sourcesIn(schema).get("examples") ?? "[]").get(0);
}

/** As on the server, a * stands for any run of characters. */
export function matchesType(pattern, type) {
  const [first, ...pieces] = pattern.split("*");
  if (!pieces.length) return pattern === type;
  if (!type.startsWith(first)) return false;
  const last = pieces.pop();
  let at = first.length;
  for (const piece of pieces) {
    at = type.indexOf(piece, at);
    if (at < 0) return false;
    at += piece.length;
  }
  return type.slice(at).endsWith(last);
}
