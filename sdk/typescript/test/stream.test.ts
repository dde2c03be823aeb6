import assert from "node:assert/strict";
import { test } from "node:test";
import { ConnectionError, Eventail } from "../src/index.js";
import { FrameParser } from "../src/sse.js";
import { apiKey, collect, serve, startEventail } from "./harness.js";

for (const signal of ["SIGTERM", "SIGKILL"] as const) {
  test(`a stream misses and repeats nothing through a restart by ${signal}`, async (t) => {
    const { client, restart } = await startEventail(t);
    const { next_cursor: cursor } = await client.events.page();
    const published = [await client.events.publish({ type: "job.started" })];
    const seen = [];
    let opens = 0;
    for await (const event of client.events.stream({ cursor, types: ["job.*"], onOpen: () => opens++ })) {
      seen.push(event);
      if (event.type === "job.done") break;
      await restart(signal);
      await client.events.publish({ type: "other" });
      published.push(await client.events.publish({ type: seen.length < 2 ? "job.running" : "job.done" }));
    }
    assert.deepEqual(seen, published);
    assert.equal(opens, 3);
  });
}

test("with no key, each attempt gets a new token, and a failure to get one is retried", async (t) => {
  const { client, url, restart } = await startEventail(t);
  const first = await client.events.publish({ type: "job.started", executionId: "run" });
  let calls = 0;
  const streamToken = async () => {
    if (++calls === 1) throw new Error("the backend is down");
    return (await client.createStreamToken()).token;
  };
  const page = new Eventail({ url, apiKey: "", streamToken });
  const events = page.executions.stream("run")[Symbol.asyncIterator]();
  assert.deepEqual((await events.next()).value, first);
  await restart("SIGTERM");
  const second = await client.events.publish({ type: "job.done", executionId: "run" });
  assert.deepEqual((await events.next()).value, second);
  await events.return();
  assert.equal(calls, 3);
  await assert.rejects(page.me(), /no API key/);
});

for (const [name, ending] of Object.entries({
  silence: "",
  "control frames with no id": "event: stream-open\ndata: {}\n\nevent: unheard-of\ndata: {}\n\n",
  "half a frame": "id: evt_lost\ndata: {",
  "stream-overflow": "event: stream-overflow\ndata: {}\n\n",
  "server-shutdown": "event: server-shutdown\ndata: {}\n\n",
})) {
  test(`a stream resumes from its opening cursor after ${name}`, async (t) => {
    const url = await serve(t, (request, response) => {
      response.writeHead(200, { "Content-Type": "text/event-stream" });
      if (request.url?.endsWith("lastEventId=cur_1")) response.write('id: evt_1\nevent: a\ndata: {"id":"evt_1"}\n\n');
      else response.write(`id: cur_1\nevent: stream-open\ndata: {}\n\n${ending}`);
    });
    const idleTimeoutMs = name.includes("-") ? Infinity : 200;
    assert.deepEqual(await collect(new Eventail({ url, apiKey }).events.stream({ idleTimeoutMs }), 1), [{ id: "evt_1" }]);
  });
}

test("a stream waits as long as a shutdown asks, and a random time more", async (t) => {
  const url = await serve(t, (_, response) => {
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    response.write("event: stream-open\ndata: {}\n\nevent: server-shutdown\ndata: {}\nretry: 7000\n\n");
  });
  t.mock.method(Math, "random", () => 0.5);
  const timers = t.mock.method(globalThis, "setTimeout");
  const stop = new AbortController();
  const onRetry = () => {
    timers.mock.resetCalls();
    setImmediate(() => stop.abort());
  };
  await collect(new Eventail({ url, apiKey }).events.stream({ signal: stop.signal, onRetry }));
  assert.equal(timers.mock.calls[0]?.arguments[1], 7500);
});

test("aborting ends the loop quietly", async (t) => {
  const { client } = await startEventail(t);
  const stop = new AbortController();
  assert.deepEqual(await collect(client.events.stream({ signal: stop.signal, onOpen: () => stop.abort() })), []);
});

test("a stream that never opens gives up", async (t) => {
  const url = await serve(t, (request) => request.socket.destroy());
  await assert.rejects(collect(new Eventail({ url, apiKey, maxRetries: 1 }).events.stream()), ConnectionError);
});

test("frames are the same wherever a chunk ends, and are bounded", () => {
  const bytes = Buffer.from(": beat\n\nid: 1\r\nevent: a\r\ndata: é\u2028😀\r\ndata:2\r\n\r\n");
  for (let cut = 0; cut <= bytes.length; cut++) {
    const parser = new FrameParser();
    const frames = [...parser.push(bytes.subarray(0, cut)), ...parser.push(bytes.subarray(cut))];
    assert.deepEqual(frames, [{ id: "1", event: "a", data: "é\u2028😀\n2" }]);
  }
  assert.throws(() => [...new FrameParser().push(Buffer.alloc(2 ** 22, "x"))], /larger than any event/);
});
