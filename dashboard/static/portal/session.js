// The portal's access token, and what the server says of it.
import { ApiError, isTransient, request } from "../lib/api.js";
import { saveToken } from "./storage.js";

// So that a page which nobody touches still notices that its token was revoked.
const checkMs = 30_000;
const soonestCheckMs = 1000;

let timer;
let pending = new AbortController();

function cancelChecks() {
  clearTimeout(timer);
  pending.abort();
  pending = new AbortController();
}

export const session = {
  key: null,
  tenant: null,
  isActive: false,
  /** The latest answer of /portal. It outlasts its token, so that the last page keeps the platform's look. */
  portal: undefined,
  onStart() {},
  onEnd() {},
  start(token) {
    cancelChecks();
    this.isActive = false;
    // An API key is refused too, because it would lie in this page's storage and never expire.
    this.key = /^eva_[!-~]+$/.test(token) ? token : null;
    saveToken(this.key);
    if (this.key) check();
    else this.refused(new ApiError(401, { details: { reason: "token_invalid" } }));
  },
  refused(error) {
    cancelChecks();
    this.isActive = false;
    this.onEnd(error);
  },
};

async function check() {
  const { signal } = pending;
  let waitMs = checkMs;
  try {
    const response = await request("/portal", { signal });
    const previous = session.portal;
    session.portal = await response.json();
    // The server's clock decides when the token expires, and this device's may be wrong.
    const now = Date.parse(response.headers.get("Date")) || Date.now();
    waitMs = Math.min(checkMs, Math.max(soonestCheckMs, Date.parse(session.portal.expiresAt) - now));
    if (!session.isActive) {
      session.isActive = true;
      session.onStart(session.portal, previous);
    }
  } catch (error) {
    if (signal.aborted) return; // A newer token came, or `refused` has ended the session.
    if (!session.isActive || !isTransient(error)) return session.refused(error);
  }
  timer = setTimeout(check, waitMs);
}
