// The app in examples/tenants, started as its README says.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { adminKey, fillDialog, follow, heading, inBrowser, isSigned, press, see, startReceiver, takeSecret, useServer } from "./harness.js";

const server = useServer();

async function startApp(t) {
  const app = spawn(process.execPath, [fileURLToPath(new URL("../../examples/tenants/server.js", import.meta.url))], {
    env: { EVENTAIL_URL: server.url, EVENTAIL_API_KEY: adminKey, PORT: "0" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => app.kill());
  for await (const line of createInterface(app.stdout)) return line.replace("Open ", "");
  throw new Error("the app ended before it listened");
}

/** The types that the page's token for a job gets from the whole log after an event, up to the type `last`. */
async function streamedTypes(page, jobId, lastEventId, last) {
  const { token } = await page.evaluate(async (jobId) => (await fetch(`jobs/${jobId}/token`, { method: "POST" })).json(), jobId);
  return page.evaluate(({ url, last }) => new Promise((resolve, reject) => {
    const source = new EventSource(url);
    const seen = [];
    for (const type of ["export.progressed", "export.finished", "unrelated", last]) source.addEventListener(type, () => seen.push(type));
    source.addEventListener(last, () => resolve(seen, source.close()));
    source.onerror = () => reject(new Error("the stream was refused"));
  }), { url: `${server.url}/v1/streams/events?${new URLSearchParams({ token, lastEventId })}`, last });
}

inBrowser("a customer of the example gets a webhook, watches a job, and sees nothing of another's", { framing: true, expected: /status of 401/ }, async (page, t) => {
  const receiver = await startReceiver(() => [200, "OK"]);
  t.after(receiver.stop);
  await page.goto(await startApp(t));
  const portal = page.frameLocator("iframe");
  const form = await fillDialog(portal, "Add endpoint", { "Endpoint URL": receiver.url, "export.finished": true });
  await see(form, "An export is ready to download.");
  await press(form, "Create");
  const secret = await takeSecret(portal);
  await heading(portal, "Deliveries");

  const acme = await server.tenant("acme");
  const before = await acme("POST", "/events", { type: "unrelated" });
  await page.locator("#status").evaluate((status) => {
    window.shown = [];
    new MutationObserver((changes) => window.shown.push(...changes.map(({ addedNodes }) => addedNodes[0].data))).observe(status, { childList: true });
  });
  const webhook = await receiver.after(() => press(page, "Start an export"));
  await see(page, "Exported 1200 rows");
  assert.deepEqual(await page.evaluate(() => window.shown), ["Starting…", "20% done", "40% done", "60% done", "80% done", "Exported 1200 rows"]);
  const { type, executionId } = JSON.parse(webhook.body);
  assert.deepEqual([type, isSigned(webhook, secret)], ["export.finished", true]);

  // The page's token opens that job's events and no others, even at the URL of the whole log.
  await acme("POST", "/events/batch", { events: [{ type: "unrelated" }, { type: "export.downloaded", executionId }] });
  const types = await streamedTypes(page, executionId, before.id, "export.downloaded");
  assert.deepEqual(types, [...Array(4).fill("export.progressed"), "export.finished", "export.downloaded"]);

  await follow(portal, "Endpoints");
  await heading(portal, "Endpoints");
  await acme("DELETE", "/access-tokens");
  await follow(portal, "Events");
  await see(portal, "export.downloaded");

  await follow(page, "Globex");
  await see(portal, "No endpoints yet");
  await follow(portal, "Events");
  await see(portal, "No events yet");

  const globex = await server.tenant("globex");
  const first = await globex("POST", "/events", { type: "unrelated" });
  await globex("POST", "/events", { type: "export.cancelled", executionId });
  assert.deepEqual(await streamedTypes(page, executionId, first.id, "export.cancelled"), ["export.cancelled"]);
});
