// The portal's access token, and what the server says of it.
import { ApiError, isTransient, request } from "../lib/api.js";
import { saveToken } from "./storage.js";

// So that a page which nobody touches still notices that its token was revoked.
const checkMs = 30_000;
const soonestCheckMs = 1000;

let timer;
let pending = new AbortController();
/** The newest token. It becomes the session's `key` only once the server has said whose it is, since an open form may be another tenant's. */
let offered = null;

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
    offered = typeof token === "string" && /^eva_[!-~]+$/.test(token) ? token : null;
    saveToken(offered);
    if (offered) check();
    else end(new ApiError(401, { details: { reason: "token_invalid" } }));
  },
  retry() {
    this.start(offered);
  },
  /** The end of a token that is being replaced must not end the check of its successor. */
  refused(error) {
    if (this.isActive) end(error);
  },
};

function cancelChecks() {
  clearTimeout(timer);
  pending.abort();
  pending = new AbortController();
}

function end(error) {
  cancelChecks();
  session.isActive = false;
  session.onEnd(error);
}

async function check() {
  const { signal } = pending;
  let waitMs = checkMs;
  try {
    const response = await request("/portal", { key: offered, signal });
    const portal = await response.json();
    signal.throwIfAborted();
    // The server's clock decides when the token expires, and this device's may be wrong.
    const now = Date.parse(response.headers.get("Date")) || Date.now();
    waitMs = Math.min(checkMs, Math.max(soonestCheckMs, Date.parse(portal.expiresAt) - now));
    const { isActive, portal: previous } = session;
    Object.assign(session, { key: offered, isActive: true, portal });
    if (!isActive) session.onStart(portal, previous);
  } catch (error) {
    if (signal.aborted) return; // A newer token came, or the session has ended.
    if (!session.isActive || !isTransient(error)) return end(error);
  }
  timer = setTimeout(check, waitMs);
}
