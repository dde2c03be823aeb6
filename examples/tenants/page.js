// A customer's page: one job's live progress, and the portal in a frame.
import { Eventail } from "eventail";

const start = /** @type {HTMLButtonElement} */ (document.querySelector("button"));
const progress = /** @type {HTMLProgressElement} */ (document.querySelector("progress"));
const frame = /** @type {HTMLIFrameElement} */ (document.querySelector("iframe"));
const heading = /** @type {HTMLElement} */ (document.querySelector("h1"));
const status = /** @type {HTMLElement} */ (document.querySelector("#status"));

/**
 * Calls the app's own server.
 * @param {string} method
 * @param {string} path
 */
async function call(method, path) {
  const response = await fetch(path, { method });
  if (!response.ok) throw new Error(`the app answered ${response.status}`);
  return response.json();
}

/** @param {Error} error */
function report(error) {
  status.textContent = `Something went wrong: ${error.message}`;
}

/** @param {string} url Eventail's. */
async function runExport(url) {
  progress.value = 0;
  status.textContent = "Starting…";
  const { jobId } = await call("POST", "jobs");
  const streamToken = async () => (await call("POST", `jobs/${jobId}/token`)).token;
  /** @type {Eventail<{ "export.progressed": { percent: number }, "export.finished": { rows: number } }>} */
  const eventail = new Eventail({ url, streamToken });
  // An execution's stream begins with its history, so it misses nothing that happened before it opened.
  for await (const event of eventail.executions.stream(jobId)) {
    switch (event.type) {
      case "export.progressed":
        progress.value = event.data.percent;
        status.textContent = `${event.data.percent}% done`;
        break;
      case "export.finished":
        progress.value = 100;
        status.textContent = `Exported ${event.data.rows} rows`;
        return;
    }
  }
}

async function showPortal() {
  const { portalUrl } = await call("POST", "portal-access");
  const { origin } = new URL(portalUrl);
  let mayRenew = true; // Only once until a token works, or tokens that are all refused would make a loop.
  async function renew() {
    mayRenew = false;
    const { token } = await call("POST", "portal-access");
    frame.contentWindow?.postMessage({ type: "eventail.portal.token", token }, origin);
  }
  addEventListener("message", (message) => {
    if (message.source !== frame.contentWindow || message.origin !== origin) return;
    if (message.data.type === "eventail.portal.ready") mayRenew = true;
    if (message.data.type === "eventail.portal.expired" && mayRenew) renew().catch(report);
  });
  frame.src = portalUrl;
}

const account = await call("GET", "account");
heading.textContent = account.name;
start.addEventListener("click", async () => {
  start.disabled = true;
  await runExport(account.eventailUrl).catch(report);
  start.disabled = false;
});
start.disabled = false;
await showPortal().catch(report);
