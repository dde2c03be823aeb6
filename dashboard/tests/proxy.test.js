// The pages behind a proxy that serves the server under a path prefix.
import assert from "node:assert/strict";
import { inBrowser, press, see, signIn, startProxy, startServer, useServer } from "./harness.js";

const server = useServer();

async function behindProxy(t, others = {}) {
  const proxy = await startProxy({ "/ev": server, ...others });
  t.after(proxy.stop);
  return proxy;
}

inBrowser("the address that the server prints leads to the dashboard", {}, async (page) => {
  await page.goto(server.url);
  assert.equal(page.url(), `${server.url}/dashboard/`);
  await page.getByLabel("API key").waitFor();
});

inBrowser("the dashboard works under a prefix, and keeps the view that a link names", {}, async (page, t) => {
  const { url } = await behindProxy(t);
  for (const entrance of ["/ev/dashboard", "/ev/", "/ev/dashboard/"]) {
    await page.goto(`${url}${entrance}#/catalog`);
    assert.equal(page.url(), `${url}/ev/dashboard/#/catalog`);
    await page.getByLabel("API key").waitFor();
  }
  await signIn(page, `${url}/ev/#/events?live=1`);
  await see(page, "Streaming");
  await server.call("POST", "/events", { type: "behind.proxy" });
  await see(page, "behind.proxy");
  await page.getByRole("link", { name: "API", exact: true }).click();
  await page.waitForURL(`${url}/ev/docs`);
});

inBrowser("the reference works under a prefix", {}, async (page, t) => {
  const { url } = await behindProxy(t);
  for (const entrance of ["/ev/docs", "/ev/docs/"]) {
    await page.goto(url + entrance);
    await page.locator("#listEvents").waitFor();
    await see(page, `The base URL is ${url}/ev.`);
  }
  const links = await page.locator("main > p a").evaluateAll((links) => links.map(({ href }) => href));
  assert.deepEqual(links, [`${url}/ev/openapi.json`, `${url}/ev/dashboard/`]);
});

inBrowser("two servers under one origin don't share a key", {}, async (page, t) => {
  const other = await startServer();
  t.after(other.stop);
  const { url } = await behindProxy(t, { "/other": other });
  await signIn(page, `${url}/ev/dashboard/`);
  await page.goto(`${url}/other/dashboard/`);
  assert.equal(await page.title(), "Sign in · Eventail");
  await signIn(page, `${url}/other/dashboard/`);
  await press(page, "Sign out");
  await page.goto(`${url}/ev/dashboard/`);
  await page.getByRole("heading", { name: "Events", exact: true }).waitFor();
});
