// Lets the user repeat a request whose answer was lost, without its acting twice.
import { isTransient, send } from "./api.js";
import { randomId } from "./random.js";

/**
 * Returns a function that posts with an Idempotency-Key. A path keeps its key until the body changes or the request succeeds.
 * Each form or view makes its own, so that the same action on a later visit is a new one.
 */
export function idempotentPost() {
  const unconfirmed = new Map();
  return async function post(path, body, headers) {
    const text = JSON.stringify(body);
    const last = unconfirmed.get(path);
    const key = last && last.text === text ? last.key : randomId();
    unconfirmed.set(path, { text, key });
    try {
      const answer = await send("POST", path, text, { ...headers, "Idempotency-Key": key });
      unconfirmed.delete(path);
      return answer;
    } catch (cause) {
      if (!isTransient(cause)) throw cause;
      throw new Error(`${cause.message.replace(/\.$/, "")}. If you try again unchanged, it won't act twice.`, { cause });
    }
  };
}
