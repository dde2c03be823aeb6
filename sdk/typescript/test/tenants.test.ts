import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as settle } from "node:timers/promises";
import { type ConsumeOptions, type Erasable, Eventail } from "../src/index.js";
import { apiKey, collect, startEventail } from "./harness.js";

const feedOf = (client: Eventail) => collect(client.events.iterate());

test("one key serves each tenant apart, until it is deleted", async (t) => {
  const { client } = await startEventail(t);
  await client.organizations.put("acme", { name: "Acme" });
  await client.organizations.put("globex", {});
  const acme = client.organization("acme");
  const event = await acme.events.publish({ type: "invoice.paid" });
  assert.deepEqual(await Promise.all([acme, client.organization("globex"), client].map(feedOf)), [[event], [], []]);
  const { organization, homeOrganization } = await acme.me();
  assert.deepEqual([organization, homeOrganization], ["acme", "default"]);

  const [streamed] = await collect(acme.events.stream({ cursor: event.id, onOpen: () => void acme.events.publish({ type: "live" }) }), 1);
  assert.equal(streamed?.type, "live");

  await assert.rejects(client.organizations.delete("acme", { ifMatch: '"stale"' }), { status: 412 });
  const erasure = await client.organizations.delete("acme");
  assert.equal((await client.erasures.get(erasure.id)).organization, "acme");
  await assert.rejects(acme.me(), { reason: "organization_missing" });
});

test("an empty or undefined id never means the platform or its admin", async (t) => {
  const { url, client } = await startEventail(t);
  for (const id of ["", " ", undefined, null] as string[]) {
    assert.throws(() => client.organization(id), TypeError);
    assert.throws(() => new Eventail({ url, apiKey, organization: id }), TypeError);
    await assert.rejects(client.events.publish({ type: "a", organization: id }), /organization/);
    await assert.rejects(client.events.publishBatch([{ type: "a" }, { type: "a", organization: id }]), /organization/);
    await assert.rejects(client.accessTokens.create({ principalId: id }), /principal/);
    await assert.rejects(client.subscriptions.create({ events: ["a"], principalId: id }), /principal/);
    await assert.rejects(client.createStreamToken({ executionId: id }), TypeError);
  }
  await assert.rejects(client.createStreamToken({ executionId: [] }), TypeError);
  assert.deepEqual(await feedOf(client), []);
});

test("a mixed batch and an erasure act once when their first answers are lost", async (t) => {
  const { url, client } = await startEventail(t);
  await client.organizations.put("acme", {});
  const lost: unknown[] = [];
  let sent = 0;
  const fetch: typeof globalThis.fetch = async (...request) => {
    const response = await globalThis.fetch(...request);
    if (++sent % 2 === 0) return response;
    lost.push(await response.json());
    throw new TypeError("fetch failed");
  };
  const lossy = new Eventail({ url, apiKey, fetch });
  const [first, own, last] = await lossy.events.publishBatch([{ type: "a", organization: "acme" }, { type: "b" }, { type: "c", organization: "acme" }]);
  assert.deepEqual(await feedOf(client.organization("acme")), [first, last]);
  assert.deepEqual(await feedOf(client), [own]);

  const { id } = await lossy.organization("acme").erasures.create({ eventIds: [first!.id] });
  assert.equal((lost[1] as { id: string }).id, id);
});

test("an access token is a key until it is revoked", async (t) => {
  const { url, client } = await startEventail(t);
  await client.organizations.put("acme", { name: "Acme" });
  await client.eventTypes.put("shown", { example: { n: 1 } });
  await client.eventTypes.put("hidden", { internal: true });
  const { etag } = await client.portal.getSettings();
  await client.portal.putSettings({ name: "Pay", baseUrl: "https://example.com/ev" }, { ifMatch: etag });
  await assert.rejects(client.portal.putSettings({}, { ifMatch: etag }), { status: 412 });
  const acme = client.organization("acme");

  const { token, portalUrl } = await acme.accessTokens.create();
  assert.equal(portalUrl, `https://example.com/ev/portal/#token=${token}`);
  const customer = new Eventail({ url, apiKey: token });
  const types = (await collect(customer.eventTypes.list())).filter(({ builtIn }) => !builtIn);
  assert.deepEqual(types.map(({ type, example }) => [type, example]), [["shown", { n: 1 }]]);

  await acme.principals.put("team", { permissions: ["events:read", "subscriptions:manage"] });
  const owned = await acme.subscriptions.create({ events: ["shown"], principalId: "team" });
  const narrow = await acme.accessTokens.create({ principalId: "team", expiresIn: 600, readOnly: true });
  const viewer = new Eventail({ url, apiKey: narrow.token });
  const view = await viewer.portal.get();
  assert.deepEqual([view.name, view.organizationName, view.managesSubscriptions], ["Pay", "Acme", false]);
  assert.deepEqual((await collect(viewer.subscriptions.list())).map(({ id }) => id), [owned.id]);

  await acme.accessTokens.revoke(narrow.id);
  await assert.rejects(viewer.portal.get(), { reason: "token_invalid" });
  await customer.portal.get();
  await acme.accessTokens.revokeAll();
  await assert.rejects(customer.portal.get(), { reason: "token_invalid" });
});

test("a bound stream token sends only what its filters select", async (t) => {
  const { url, client } = await startEventail(t);
  await client.organizations.put("acme", {});
  const acme = client.organization("acme");
  const wanted = { type: "job.done", namespace: "prod/a", executionId: "exe_81" };
  const events = await acme.events.publishBatch([wanted, { ...wanted, type: "other" }, { ...wanted, namespace: "test/a" }, { ...wanted, executionId: "exe_82" }, wanted]);
  const streamToken = async () => (await acme.createStreamToken({ types: "job.*", namespacePrefix: "prod/", executionId: ["exe_81"] })).token;
  assert.deepEqual(await collect(new Eventail({ url, streamToken }).events.stream({ cursor: events[0]!.id }), 1), events.slice(4));
});

test("consume passes over an erased event, and Erasable has its data checked", async (t) => {
  const { url } = await startEventail(t);
  const client = new Eventail<Erasable<{ paid: { total: number } }>>({ url, apiKey });
  const [leaked] = await client.events.publishBatch([1, 2].map((total) => ({ type: "paid", data: { total } })));
  await client.erasures.create({ eventIds: [leaked!.id] });
  assert.deepEqual((await client.events.get(leaked!.id)).event, { ...leaked, data: null, erased: true });

  async function totals(name: string, options?: ConsumeOptions) {
    const seen: unknown[] = [];
    await client.events.consume(name, (event) => event.type === "paid" && seen.push(event.data?.total), options);
    return seen;
  }
  assert.deepEqual(await totals("plain"), [2]);
  assert.deepEqual(await totals("all", { includeErased: true }), [undefined, 2]);
});

test("wait ends with the erasure, or with its signal", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const statuses = ["running", "done", "running"];
  const { erasures } = new Eventail({ apiKey, fetch: () => Promise.resolve(Response.json({ status: statuses.shift() })) });
  const waiting = erasures.wait("era_1");
  while (statuses.length > 1) {
    await settle();
    t.mock.timers.tick(2000);
  }
  assert.deepEqual(await waiting, { status: "done" });

  const stop = new AbortController();
  const aborted = assert.rejects(erasures.wait("era_1", { signal: stop.signal }), { name: "AbortError" });
  await settle();
  stop.abort();
  await aborted;
});
