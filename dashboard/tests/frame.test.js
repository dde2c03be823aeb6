// The portal in a platform's page, and the messages between the two.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { buttons, fillDialog, follow, heading, inBrowser, noDialog, press, see, takeSecret, useServer } from "./harness.js";

const server = useServer();
const framing = { framing: true, expected: /status of 401/ };

/** Serves an empty page that notes the messages it gets. On localhost it is another site than the server, as a platform's usually is. */
async function openHost(page, t, hostname = "localhost") {
  const html = '<!doctype html><link rel="icon" href="data:,"><script>var messages = []; onmessage = ({ data }) => messages.push(data);</script><body>';
  const host = createServer((_, response) => response.writeHead(200, { "Content-Type": "text/html" }).end(html));
  await once(host.listen(0, "127.0.0.1"), "listening");
  t.after(() => host.close().closeAllConnections());
  const origin = `http://${hostname}:${host.address().port}`;
  await page.goto(origin);
  return origin;
}

const allow = (...frameOrigins) => server.call("PUT", "/portal/settings", { frameOrigins });

async function addFrame(page, src) {
  const element = await page.evaluateHandle((src) => new Promise((resolve) => {
    const frame = Object.assign(document.createElement("iframe"), { src, width: 900, height: 680, onload: () => resolve(frame) });
    document.body.append(frame);
  }), src);
  return element.contentFrame();
}

const nextMessage = async (page) => (await page.waitForFunction(() => window.messages.shift())).jsonValue();
const passToken = (page, { token }) => page.evaluate((token) => frames[0].postMessage({ type: "eventail.portal.token", token }, "*"), token);
const mint = (call, options) => call("POST", "/access-tokens", options);

inBrowser("only an allowed origin frames the portal, and none the dashboard", { framing: true, expected: /frame-ancestors/ }, async (page, t) => {
  const { portalUrl } = await mint(await server.tenant("framed"));
  const origin = await openHost(page, t);
  const isShown = async (url) => (await (await addFrame(page, url)).locator("#app").count()) === 1;
  await allow();
  assert.equal(await isShown(portalUrl), false);
  await allow("https://app.example.com");
  assert.equal(await isShown(portalUrl), false);
  await allow("https://app.example.com", origin);
  assert.equal(await isShown(portalUrl), true);
  assert.equal(await isShown(`${server.url}/dashboard/`), false);
  assert.equal(await isShown(`${server.url}/dashboard/index.html`), false);
});

inBrowser("the parent hears of an expiry and passes in a token, and what was typed is kept", framing, async (page, t) => {
  const call = await server.tenant("renewed");
  await allow(await openHost(page, t));
  const first = await mint(call);
  const frame = await addFrame(page, first.portalUrl);
  assert.deepEqual(await nextMessage(page), { type: "eventail.portal.ready", expiresAt: first.expiresAt });
  const form = await fillDialog(frame, "Add endpoint", { "Endpoint URL": `${server.url}/never-called`, "All events": true });

  await passToken(page, await mint(call, { expiresIn: 2 }));
  await see(form, "Your session has expired.");
  await page.waitForFunction(() => window.messages.at(-1)?.reason);
  assert.deepEqual(await page.evaluate(() => window.messages.splice(0).at(-1)), { type: "eventail.portal.expired", reason: "token_expired" });

  const last = await mint(call);
  await passToken(page, last);
  assert.deepEqual(await nextMessage(page), { type: "eventail.portal.ready", expiresAt: last.expiresAt });
  await press(form, "Create");
  await takeSecret(frame);
  await heading(frame, "Deliveries");

  await passToken(page, await mint(call, { readOnly: true }));
  await see(frame, "Read-only");
  await heading(frame, "Deliveries");
  assert.deepEqual(await buttons(frame), []);
});

inBrowser("a form is never sent with another tenant's token", framing, async (page, t) => {
  const [one, other] = [await server.tenant("one"), await server.tenant("other", { name: "The other" })];
  await allow(await openHost(page, t));
  const frame = await addFrame(page, (await mint(one)).portalUrl);
  const form = await fillDialog(frame, "Add endpoint", { "Endpoint URL": `${server.url}/never-called`, "All events": true });
  const held = new Promise((resolve) => page.route("**/v1/portal", resolve, { times: 1 }));
  await passToken(page, await mint(other));
  const check = await held;
  await press(form, "Create");
  await takeSecret(frame);
  await frame.waitForURL(/endpoints\/sub_/);
  await check.continue();
  await see(frame, "The other");
  await see(frame, "No endpoints yet");
  assert.equal((await one("GET", "/subscriptions")).subscriptions.length, 1);

  await fillDialog(frame, "Add endpoint", {});
  await passToken(page, await mint(one));
  await noDialog(frame);
});

inBrowser("a frame with no token asks its parent, and two tenants' frames each keep their own", framing, async (page, t) => {
  const [left, right] = [await server.tenant("left", { name: "Left Ltd" }), await server.tenant("right", { name: "Right Ltd" })];
  await allow(await openHost(page, t, "127.0.0.1")); // A private window gives no storage to a frame from another site.
  const first = await addFrame(page, `${server.url}/portal/`);
  assert.deepEqual(await nextMessage(page), { type: "eventail.portal.expired", reason: "token_invalid" });
  await passToken(page, await mint(left));
  await see(first, "Left Ltd");
  await see(await addFrame(page, (await mint(right)).portalUrl), "Right Ltd");
  await Promise.all([first.waitForNavigation(), first.evaluate(() => location.reload())]);
  await see(first, "Left Ltd");
});

inBrowser("a frame that is denied storage works, and asks its parent after a reload", framing, async (page, t) => {
  await page.addInitScript(() => Object.defineProperty(window, "sessionStorage", {
    get() {
      throw new DOMException("Access is denied", "SecurityError");
    },
  }));
  await allow(await openHost(page, t));
  const frame = await addFrame(page, (await mint(await server.tenant("private"))).portalUrl);
  assert.equal((await nextMessage(page)).type, "eventail.portal.ready");
  await frame.evaluate(() => location.reload());
  assert.deepEqual(await nextMessage(page), { type: "eventail.portal.expired", reason: "token_invalid" });
});

inBrowser("only the parent passes in a token, and only while its origin is allowed", { framing: true, expected: /status of 401|target origin/ }, async (page, t) => {
  const [call, stranger] = [await server.tenant("host", { name: "Host Ltd" }), await server.tenant("stranger")];
  await allow(await openHost(page, t));
  const frame = await addFrame(page, (await mint(call)).portalUrl);
  await nextMessage(page);
  const foreign = await mint(stranger);
  const keys = new Set();
  page.on("request", (request) => keys.add(request.headers().authorization));

  // Messages are taken in order, so the parent's token shows that the one before it has been dealt with.
  const sibling = await addFrame(page, "/sibling");
  await sibling.evaluate((token) => parent.frames[0].postMessage({ type: "eventail.portal.token", token }, "*"), foreign.token);
  await passToken(page, await mint(call));
  assert.equal((await nextMessage(page)).type, "eventail.portal.ready");

  await allow("https://app.example.com");
  await call("DELETE", "/access-tokens");
  const askedForOrigins = () => page.waitForResponse(`${server.url}/portal/`);
  await Promise.all([askedForOrigins(), follow(frame, "Events")]);
  await Promise.all([askedForOrigins(), passToken(page, foreign)]);
  await Promise.all([askedForOrigins(), passToken(page, foreign)]);
  await heading(frame, "Your session has ended");
  assert.equal(keys.has(`Bearer ${foreign.token}`), false);
  assert.deepEqual(await page.evaluate(() => window.messages), []);
});
