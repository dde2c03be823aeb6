// Calls the API that serves this page, with the signed-in key.
import { sourcesIn } from "./json.js";
import { baseURL, pathPrefix, withQuery } from "./urls.js";

// Servers under two prefixes of one origin share its storage, and one's key must not be sent to the other.
const storageName = `eventail.key${pathPrefix}`;

/** The key lasts as long as the tab. */
export const session = {
  notice: "",
  onChange() {},
  get key() {
    return sessionStorage.getItem(storageName);
  },
  async start(key) {
    if (!/^[ -~]+$/.test(key)) throw new Error("That is not an API key. Check what was pasted.");
    await request("/me", { key });
    sessionStorage.setItem(storageName, key);
    this.onChange();
  },
  end(notice = "") {
    sessionStorage.removeItem(storageName);
    this.notice = notice;
    this.onChange();
  },
};

export class ApiError extends Error {
  constructor(status, problem) {
    super(problem?.message ?? `The server answered ${status}.`);
    this.status = status;
    this.reason = problem?.details?.reason;
  }
}

export const isTransient = (error) => !(error instanceof ApiError) || error.status === 429 || error.status >= 500;

/** A body that is a string is JSON already. */
export async function request(path, { method = "GET", query = {}, body, headers, signal, key = session.key } = {}) {
  // A browser resolves such a segment, escaped or not, and would call another route.
  if (/\/\.\.?(\/|$)/.test(path)) throw new ApiError(400, { message: "A browser can't ask for an id that is only dots." });
  const response = await fetch(withQuery(`${baseURL}/v1${path}`, query), {
    method,
    signal,
    cache: "no-store",
    headers: { ...headers, Authorization: `Bearer ${key}`, ...(body && { "Content-Type": "application/json" }) },
    body: typeof body === "string" ? body : JSON.stringify(body),
  }).catch((cause) => {
    throw new Error("The server can't be reached. Check that it is running, and your connection.", { cause });
  });
  if (response.ok) return response;
  const error = new ApiError(response.status, (await response.json().catch(() => null))?.error);
  if (error.status === 401 && key === session.key) {
    session.end(`Your key ${error.reason === "key_expired" ? "has expired" : "is no longer valid"}. Sign in with another.`);
  }
  throw error;
}

export const get = async (path, query, signal) => (await request(path, { query, signal })).json();

export async function send(method, path, body, headers) {
  const response = await request(path, { method, body, headers });
  return response.status === 204 ? undefined : response.json();
}

/** Reads every page of a list. */
export async function getAll(path, plural, signal) {
  const items = [];
  let cursor;
  do {
    const page = await get(path, { cursor, limit: 1000 }, signal);
    items.push(...page[plural]);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

/** An event keeps its `source`, and its `data` stays source text, because parsing would round numbers. */
export const parseEvent = (source) => ({ ...JSON.parse(source), source, data: sourcesIn(source).get("data") });

/** Like get, for an answer that holds `event` or `events`. */
export async function getEvents(path, query, signal) {
  const text = await (await request(path, { query, signal })).text();
  const answer = JSON.parse(text);
  const sources = sourcesIn(text);
  if (answer.event) answer.event = parseEvent(sources.get("event"));
  if (answer.events) answer.events = [...sourcesIn(sources.get("events")).values()].map(parseEvent);
  return answer;
}
