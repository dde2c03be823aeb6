// Talks to the page that frames the portal, if its origin is one of the platform's frameOrigins.
import { session } from "./session.js";

/** Without a live token the API won't tell the origins, but this page's own policy lists the same ones. */
async function frameOrigins() {
  if (session.isActive) return session.portal.frameOrigins;
  const response = await fetch(location.pathname, { cache: "no-store" }).catch(() => null);
  const sources = response?.headers.get("Content-Security-Policy")?.match(/frame-ancestors ([^;,]*)/)?.[1].split(" ");
  return sources?.filter((source) => /^https?:/.test(source)) ?? session.portal?.frameOrigins ?? [];
}

// Messages are sent and taken in order, though each may have to wait for the origins.
let lastInLine = Promise.resolve();

function withFrameOrigins(use) {
  lastInLine = lastInLine.then(frameOrigins).then(use).catch(reportError);
}

export function tellParent(message) {
  if (window === parent) return;
  withFrameOrigins((origins) => {
    // A browser drops, and logs, a message for any origin but the parent's. Not every browser says which that is.
    const actual = location.ancestorOrigins?.[0];
    for (const origin of origins.includes(actual) ? [actual] : origins) parent.postMessage(message, origin);
  });
}

export function onTokenFromParent(accept) {
  if (window === parent) return;
  addEventListener("message", ({ source, origin, data }) => {
    if (source !== parent || data?.type !== "eventail.portal.token") return;
    withFrameOrigins((origins) => origins.includes(origin) && accept(data.token));
  });
}
