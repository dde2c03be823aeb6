import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import type { IncomingHttpHeaders } from "node:http";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { CursorExpiredError, Eventail, type RecordedEvent, verify, verifyBatch } from "../src/index.js";
import { collect, serve, startEventail, until } from "./harness.js";

test("iterate filters, follows pages and resumes from its cursor", async (t) => {
  const { client } = await startEventail(t);
  const wanted = { type: "subscription.entered", namespace: "acme/prod/eu", data: { n: 9007199254740993n } };
  const [a, , b, , c] = await client.events.publishBatch([wanted, { ...wanted, type: "job.done" }, wanted, { ...wanted, namespace: "acme/dev" }, wanted]);
  const filters = { types: ["subscription.*"], namespacePrefix: "acme/prod/" };
  assert.deepEqual(a?.data, wanted.data);
  assert.deepEqual(await collect(client.events.iterate({ cursor: a.id, ...filters })), [b, c]);
  assert.deepEqual((await client.events.page({ latest: true, limit: 1 })).events, [c]);

  const feed = client.events.iterate({ ...filters, since: new Date(a.recordedAt), limit: 2 });
  assert.deepEqual(await collect(feed, 1), [a]);
  assert.equal(feed.cursor, a.id);
  assert.deepEqual(await collect(feed), [b, c]);
  const d = await client.events.publish(wanted);
  assert.deepEqual(await collect(client.events.iterate({ cursor: feed.cursor })), [d]);

  // @ts-expect-error: a misspelt filter
  await assert.rejects(client.events.page({ type: "job.done" }), { status: 400 });
  await assert.rejects(client.events.page({ cursor: "made-up" }), { name: "ApiError", reason: "cursor_invalid" });
});

test("an expired cursor is a typed error, from the feed and from a stream", async (t) => {
  const { client } = await startEventail(t, "--retention", "1s");
  const { id: cursor } = await client.events.publish({ type: "job.done" });
  await until(() => client.events.page({ cursor }).then(() => false, () => true));
  await assert.rejects(collect(client.events.iterate({ cursor })), CursorExpiredError);
  await assert.rejects(collect(client.events.stream({ cursor })), CursorExpiredError);
});

test("an execution reads back in the order it occurred, and streams in the order it was recorded", async (t) => {
  const { client } = await startEventail(t);
  const executionId = "arn:aws:states:orders/run#7";
  const late = await client.events.publish({ type: "job.done", executionId });
  const early = await client.events.publish({ type: "job.started", executionId, occurredAt: new Date("2020-01-01") });
  assert.deepEqual(await collect(client.executions.events(executionId, { limit: 1 })), [early, late]);
  assert.deepEqual(await collect(client.executions.stream(executionId), 2), [late, early]);
});

test("a subscription's webhooks verify, through a rotation and each way of sending", async (t) => {
  const { client } = await startEventail(t);
  const { subscriptions } = client;
  const secret = `whsec_${btoa("the first secret of the receiver")}`;
  const receiver = new EventEmitter();
  const url = await serve(t, (request, response) => {
    void buffer(request)
      .then((body) => verify(body, request.headers, secret))
      .then((event) => receiver.emit("event", event), (error) => receiver.emit("error", error))
      .finally(() => response.end());
  });
  const received = async (send: () => Promise<unknown>) => (await Promise.all([once(receiver, "event"), send()]))[0][0] as RecordedEvent;

  const { id } = await subscriptions.create({ url, secret, events: ["job.*"] });
  const event = await received(() => client.events.publish({ type: "job.done" }));
  await until(async () => (await collect(subscriptions.deliveries(id, { status: "succeeded" }))).length === 1);
  assert.deepEqual((await client.events.get(event.id)).event, event);
  await subscriptions.rotateSecret(id, { secret: "the second secret of the receiver", overlapSeconds: 600 });
  assert.deepEqual(await received(() => subscriptions.redeliver(id, event.id)), event);
  assert.deepEqual(await received(() => client.events.redeliver(event.id, id)), event);
  assert.equal((await received(() => subscriptions.test(id))).type, "webhook.test");

  await subscriptions.disable(id);
  assert.equal((await subscriptions.get(id)).active, false);
  const missed = await client.events.publish({ type: "job.missed" });
  const updated = await subscriptions.update(id, { active: true });
  assert.deepEqual(await collect(subscriptions.list()), [updated]);
  assert.deepEqual(await received(() => subscriptions.recover(id, missed.recordedAt)), missed);
});

test("a filtered batch verifies, and the options can be cleared", async (t) => {
  const { client } = await startEventail(t);
  const secret = "the secret of the receiver";
  const receiver = new EventEmitter();
  const url = await serve(t, (request, response) => {
    void buffer(request).then((body) => receiver.emit("request", body, request.headers)).finally(() => response.end());
  });
  const created = await client.subscriptions.create({
    url, secret, events: ["*"], filter: "data > 1", headers: { "X-Team": "billing" }, ordered: true, maxBatch: 10,
  });
  const options = ({ filter, headerNames, ordered, maxBatch }: typeof created) => [filter, headerNames, ordered, maxBatch];
  assert.deepEqual(options(created), ["data > 1", ["X-Team"], true, 10]);

  const request = once(receiver, "request") as Promise<[Buffer, IncomingHttpHeaders]>;
  const [a, , b] = await client.events.publishBatch([2, 1, 3].map((data) => ({ type: "a", data })));
  const [body, headers] = await request;
  assert.deepEqual(await verifyBatch(body, headers, secret), [a, b]);
  assert.equal(headers["x-team"], "billing");

  const cleared = await client.subscriptions.update(created.id, { filter: null, headers: null, maxBatch: null });
  assert.deepEqual(options(cleared), [undefined, undefined, true, undefined]);
});

test("principals, keys and organizations", async (t) => {
  const { client, url } = await startEventail(t);
  const portal = await client.principals.put("portal", { permissions: ["events:read"], namespacePrefix: "acme/" });
  assert.deepEqual(await client.principals.get("portal"), portal);
  assert.deepEqual((await collect(client.principals.list({ limit: 1 }))).map(({ id }) => id), ["admin", "portal"]);

  const issued = await client.keys.create("portal");
  const scoped = new Eventail({ url, apiKey: issued.key });
  assert.equal((await scoped.me()).namespacePrefix, "acme/");
  assert.deepEqual((await collect(client.keys.list("portal"))).map(({ id }) => id), [issued.id]);
  assert.throws(() => client.keys.revoke("portal", ".."), TypeError);
  await client.keys.revoke("portal", issued.id);
  await assert.rejects(collect(scoped.events.stream()), { code: "unauthorized" });
  await client.principals.delete("portal");
  await assert.rejects(client.principals.get("portal"), { code: "not_found" });

  const { key } = await client.organizations.create("globex");
  assert.equal((await new Eventail({ url, apiKey: key }).me()).organization, "globex");
});

test("limits are set, kept and cleared, and a purge frees a place", async (t) => {
  const { client } = await startEventail(t);
  const tenant = await client.organizations.put("acme", { name: "Acme", limits: { streams: null } }, { createOnly: true });
  assert.deepEqual([tenant.name, tenant.limits], ["Acme", { subscriptions: 100, requestsPerSecond: 100 }]);
  assert.deepEqual(await client.organizations.get("acme"), tenant);
  assert.deepEqual(await collect(client.organizations.list({ prefix: "ac" })), [tenant]);

  await client.principals.put("p", { permissions: [], limits: { streams: 0 } });
  assert.deepEqual((await client.principals.put("p", { permissions: [] })).limits, { streams: 0 });

  await client.organizations.put("default", { limits: { subscriptions: 1 } });
  const { id } = await client.subscriptions.create({ events: ["*"] });
  await assert.rejects(client.subscriptions.create({ events: ["*"] }), { reason: "limit_reached" });
  await client.subscriptions.purge(id);
  await client.subscriptions.create({ events: ["*"] });
});

test("the catalog checks what is published", async (t) => {
  const { client } = await startEventail(t);
  const schema = { properties: { n: { maximum: 9007199254740993n } } };
  const paid = await client.eventTypes.put("a.paid", { description: "Paid.", status: "deprecated", schema });
  assert.deepEqual([paid.description, paid.status, paid.schema], ["Paid.", "deprecated", schema]);
  assert.deepEqual(await client.eventTypes.get("a.paid"), paid);
  await assert.rejects(client.events.publish({ type: "a.paid", data: { n: 9007199254740994n } }), { reason: "schema_mismatch", message: /data\.n/ });

  const bare = await client.eventTypes.put("b");
  assert.deepEqual([bare.status, bare.schema], ["active", null]);
  const [first, second, third] = await collect(client.eventTypes.list({ limit: 1 }));
  assert.deepEqual([first, second, third?.builtIn], [paid, bare, true]);

  await client.organizations.update({ strictEventTypes: true });
  assert.deepEqual(await client.organizations.current(), { id: "default", strictEventTypes: true });
  await assert.rejects(client.events.publish({ type: "c" }), { reason: "type_unknown" });
  assert.equal((await client.organizations.update({ strictEventTypes: false })).strictEventTypes, false);
});
