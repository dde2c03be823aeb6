import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import type { ServerResponse } from "node:http";
import { test } from "node:test";
import { Eventail } from "../src/index.js";
import { collect, serve, startEventail, until } from "./harness.js";

const secret = "the secret of the receiver";

test("a blocked subscription is found and explained", async (t) => {
  const { client: platform } = await startEventail(t, "--retry-schedule", "1h");
  await platform.organizations.put("acme", {});
  const { subscriptions, events } = platform.organization("acme");
  let requests = 0;
  const url = `${await serve(t, (_, response) => response.writeHead(requests++ ? 502 : 204).end())}/hook`;
  const off = await subscriptions.create({ url, secret, events: ["*"], active: false, description: "Billing, EU" });
  const { id, createdAt } = await subscriptions.create({ url, secret, events: ["job.*"], ordered: true });
  const accepted = await events.publish({ type: "job.started" });
  const refused = await events.publish({ type: "job.failed" });
  const behind = await events.publish({ type: "job.done" });
  await until(async () => (await subscriptions.get(id)).health?.state === "blocked" && (await subscriptions.stats(id)).attempts.failed === 1);
  await until(async () => (await subscriptions.stats(id)).backlog.blockedOn !== undefined);

  const blocked = await subscriptions.get(id);
  assert.match(blocked.health?.lastError ?? "", /502/);
  assert.deepEqual(await collect(subscriptions.list({ order: "health", principalId: "admin", limit: 1 })), [blocked, off]);
  assert.deepEqual(await collect(subscriptions.list({ health: ["blocked", "failing"] })), [blocked]);
  assert.deepEqual(await collect(subscriptions.list({ q: "billing, eu" })), [off]);
  assert.throws(() => subscriptions.list({ principalId: "" }), TypeError);
  assert.deepEqual(await collect(platform.subscriptions.unhealthyInTenants()), [{ organization: "acme", ...blocked }]);

  const { attempts, backlog } = await subscriptions.stats(id, { since: new Date(createdAt) });
  assert.deepEqual(attempts, { succeeded: 1, failed: 1 });
  assert.deepEqual([backlog.events, backlog.blockedOn], [2, refused.id]);
  assert.equal((await subscriptions.stats(id, { until: new Date(Date.parse(createdAt) - 3_600_000) })).attempts.failed, 0);

  const explanation = await subscriptions.explain(id, behind.id);
  assert.deepEqual([explanation.outcome, explanation.blockedOn], ["waiting", refused.id]);
  assert.deepEqual((await events.get(behind.id)).waiting, [explanation]);
  for (const [query, event] of [[{ until: refused.recordedAt }, accepted], [{ since: refused.recordedAt }, refused], [{ types: "*.started" }, accepted]] as const) {
    const found = await collect(subscriptions.deliveries(id, query));
    assert.deepEqual(found.map((delivery) => [delivery.eventId, delivery.lastAttempt?.url]), [[event.id, url]]);
  }
});

test("a recovery is counted, started and awaited", async (t) => {
  const { client } = await startEventail(t);
  const { subscriptions } = client;
  const receiver = new EventEmitter();
  const url = await serve(t, (_, response) => receiver.emit("request", response));
  const { recordedAt: since } = await client.events.publish({ type: "missed" });
  const { recordedAt: end } = await client.events.publish({ type: "too.late" });
  const { id } = await subscriptions.create({ url, secret, events: ["*"] });
  assert.equal((await subscriptions.countMissed(id, since)).events, 2);
  assert.equal((await subscriptions.countMissed(id, since, { until: end })).events, 1);
  // @ts-expect-error: an untyped caller's dry run
  assert.throws(() => subscriptions.recover(id, since, { dryRun: true }), /countMissed/);
  for (const unusable of ["", new Date("soon")]) assert.throws(() => subscriptions.recover(id, since, { until: unusable }), TypeError);
  assert.deepEqual(await collect(subscriptions.recoveries(id)), []);

  const request = once(receiver, "request") as Promise<[ServerResponse]>;
  const recovery = await subscriptions.recover(id, since, { until: end });
  const [response] = await request;
  const waiting = new Set<number>();
  const done = await subscriptions.waitForRecovery(id, recovery.id, {
    onProgress(progress) {
      waiting.add(progress.waiting);
      response.end();
    },
  });
  assert.deepEqual([[...waiting], done.status, done.events, done.succeeded], [[1], "done", 1, 1]);
  assert.deepEqual(await collect(subscriptions.recoveries(id)), [{ ...recovery, createdAt: done.createdAt }]);
});

test("the feed is searched in both directions, and an admin lists everyone's consumers", async (t) => {
  const { client, url } = await startEventail(t);
  const publish = (n: number, note: string) => client.events.publish({ type: "t", data: { n, note } });
  const [a, b, c, d, e] = [await publish(0, "a, b"), await publish(1, "c"), await publish(2, "A, B"), await publish(3, "c"), await publish(4, "a, b")];
  for (const [query, want] of [
    [{}, [a, b, c, d, e]],
    [{ since: b.recordedAt, until: e.recordedAt }, [b, c, d]],
    [{ before: d.id }, [a, b, c]],
    [{ q: "a, b", filter: "data.n > 0" }, [c, e]],
  ] as const) {
    assert.deepEqual(await collect(client.events.iterate({ ...query, limit: 1 })), want);
    assert.deepEqual((await collect(client.events.backwards({ ...query, limit: 2 }))).reverse(), want);
  }
  await assert.rejects(client.events.page({ filter: " " }), TypeError);
  // @ts-expect-error: a consumer has no end
  await assert.rejects(client.events.consume("job", () => {}, { until: e.recordedAt }), TypeError);

  await client.principals.put("reader", { permissions: ["events:read"] });
  await new Eventail({ url, apiKey: (await client.keys.create("reader")).key }).consumers.put("job", d.id);
  const all = await collect(client.consumers.list({ all: true }));
  assert.deepEqual(all.map(({ principalId, lag }) => [principalId, lag.events]), [["reader", 1]]);
});
