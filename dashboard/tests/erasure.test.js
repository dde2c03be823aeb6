// Erasing an event and deleting a tenant, and what the dashboard and the portal show afterwards.
import assert from "node:assert/strict";
import {
  buttons, dashboard, fillDialog, follow, heading, inBrowser, openPage, phone, press, see, signIn, startReceiver, submitDialog, useServer,
} from "./harness.js";

const server = useServer();

// The only test that waits for an erasure to be done, which takes 30 s.
inBrowser("an erased event loses its data and responses in both sites, and can't be sent again", {}, async (page, t) => {
  const echo = await startReceiver(({ data }) => [500, `Refused ${data.password}`]);
  const healthy = await startReceiver(() => [200, "OK"]);
  t.after(() => [echo, healthy].forEach(({ stop }) => stop()));
  const call = await server.tenant("acme");
  for (const [description, { url }] of [["Echo", echo], ["Healthy", healthy]]) {
    await call("POST", "/subscriptions", { url, description, events: ["user.*"], secret: "a-secret-for-the-erasure-test" });
  }
  const event = await call("POST", "/events", { type: "user.created", executionId: "run_1", data: { password: "hunter2" } });
  await call("POST", "/events", { type: "mail.sent", executionId: "run_1", data: { kept: 1 } });

  const { page: portal, problems } = await openPage({ ...phone, expected: /status of 409 .*\/redeliver\// });
  t.after(() => portal.close());
  await portal.goto((await call("POST", "/access-tokens")).portalUrl);
  await follow(portal, "Events");
  await follow(portal, "user.created");
  await portal.getByText("Retrying").click();
  await see(portal, "Refused hunter2");
  await see(portal, "Succeeded");

  await signIn(page, `${server.url}/dashboard/?tenant=acme#/events/${event.id}`);
  await submitDialog(page, "Erase", {}, "Erase");
  await see(page, "Running");
  await page.getByText("Done", { exact: true }).waitFor({ timeout: 120_000 });
  assert.equal(await page.locator("dt:text('Events erased') + dd").textContent(), "1");
  await follow(page, "← Events");
  await follow(page.locator("tr", { hasText: "Erased" }), "user.created");
  await see(page, "The event was erased");
  assert.deepEqual(await buttons(page), ["Copy"]);
  assert.doesNotMatch(await page.content(), /hunter2/);

  // Nobody has touched the customer's page since it showed the password.
  await see(portal, "This event's data was erased");
  await see(portal, "The event was erased");
  assert.doesNotMatch(await portal.content(), /hunter2/);
  assert.deepEqual(await buttons(portal), []);
  await follow(portal, "run_1");
  await see(portal, "Erased");
  assert.deepEqual(await portal.locator("summary").allTextContents(), ['{"kept":1}']);
  await follow(portal, "Events");
  await heading(portal, "Events");
  await see(portal.locator("tr", { hasText: "user.created" }), "Erased");

  await follow(portal, "Endpoints");
  await follow(portal, "Echo");
  await portal.getByText("The event was erased").click();
  assert.deepEqual(await portal.locator(".delivery button").allTextContents(), []);
  // A delivery that had ended doesn't say that its event was erased, so only the server can refuse.
  await follow(portal, "Endpoints");
  await follow(portal, "Healthy");
  await portal.locator(".delivery summary").click();
  await press(portal, "Replay");
  await see(portal, "This event's data was erased, and it can't be sent again.");
  assert.deepEqual(problems, []);
});

inBrowser("erasing is offered only to a key that may, and not for the service's own events", {}, async (page, t) => {
  const gone = await startReceiver(() => [410, "Gone"]);
  t.after(gone.stop);
  await server.call("POST", "/subscriptions", { url: gone.url, events: ["job.*"], secret: "a-secret-for-the-erasure-test" });
  const event = await server.call("POST", "/events", { type: "job.done" });
  await signIn(page, dashboard("/events?live=1"));
  await follow(page, "eventail.subscription.disabled");
  await heading(page, "JSON");
  assert.deepEqual(await buttons(page), ["Copy"]);

  await server.call("PUT", "/principals/operator", { permissions: ["*"] });
  await press(page, "Sign out");
  await signIn(page, dashboard(`/events/${event.id}`), (await server.call("POST", "/principals/operator/keys")).key);
  await heading(page, "JSON");
  assert.deepEqual(await page.locator(".page-header button").allTextContents(), []);
});

inBrowser("a tenant is deleted once its id is typed, also if the answer is lost, and its portal ends", { expected: /ERR_FAILED|status of (401|409)/ }, async (page) => {
  const { portalUrl } = await (await server.tenant("leaving", { name: "Leaving Ltd" }))("POST", "/access-tokens");
  await signIn(page, dashboard("/tenants/leaving"));
  const form = await fillDialog(page, "Delete", { "Type its id to confirm": "Leaving Ltd" });
  await press(form, "Delete");
  await form.locator("#field-id[aria-invalid]").waitFor();
  assert.equal((await server.call("GET", "/organizations/leaving")).name, "Leaving Ltd");

  await form.getByLabel("Type its id to confirm").fill("leaving");
  await page.route("**/v1/organizations/leaving", (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await press(form, "Delete");
  await see(form, "The server can't be reached");
  await press(form, "Delete");
  await see(page, "Running");
  assert.equal(await page.locator("dt:text('Deleted tenant') + dd").textContent(), "leaving");

  await follow(page, "← Tenants");
  await heading(page, "Tenants");
  assert.equal(await page.getByText("leaving").count(), 0);
  const again = await fillDialog(page, "New tenant", { Id: "leaving" });
  await press(again, "Create");
  await see(again, /erasure/);
  await page.goto(portalUrl);
  await heading(page, "Your session has ended");
});
