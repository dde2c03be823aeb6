import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { Eventail } from "../src/index.js";
import { apiKey, collect, startEventail } from "./harness.js";

const run = promisify(execFile);

const mainJob = `
import { Eventail } from "eventail";

const client = new Eventail<{ "subscription.entered": { plan: string } }>();
const entered = (plan: string) => client.events.publish({ type: "subscription.entered", namespace: "acme/prod/eu", data: { plan } });
const lastSeen = (await entered("free")).id;
await entered("pro");
for await (const event of client.events.iterate({ cursor: lastSeen, types: ["subscription.*"], namespacePrefix: "acme/prod/" })) {
  if (event.type === "subscription.entered") console.log("feed", event.data.plan);
}
for await (const event of client.events.stream({ cursor: lastSeen })) {
  console.log("stream", event.type);
  break;
}
`;

const requiringJob = `
import eventail = require("eventail");

new eventail.Eventail().me().then((me) => console.log(me.principalId));
`;

// Jest runs a test in a realm of its own, where Node's bytes and errors are instances of other classes.
const jestSuite = `
const { createHmac } = require("node:crypto");
const { ApiError, Eventail, verify } = require("eventail");

test("calls", async () => {
  const client = new Eventail();
  const { next_cursor: cursor } = await client.events.page();
  const event = await client.events.publish({ type: "job.done" });
  const stream = client.events.stream({ cursor })[Symbol.asyncIterator]();
  expect((await stream.next()).value).toStrictEqual(event);
  await stream.return();
  await expect(client.principals.get("nobody")).rejects.toBeInstanceOf(ApiError);
});

test("verify", async () => {
  const [text, secret, time] = ['{"id":"evt_1","type":"a"}', "the secret of the receiver", Math.floor(Date.now() / 1000)];
  const signature = createHmac("sha256", secret).update(time + "." + text).digest("hex");
  for (const body of [text, Buffer.from(text), await new Response(text).arrayBuffer()]) {
    expect((await verify(body, { "X-ProfessorX-Signature": "t=" + time + ",v1=" + signature }, secret)).id).toBe("evt_1");
  }
});
`;

const bothCopies = `
import { createRequire } from "node:module";
import * as imported from "eventail";

const required = createRequire(import.meta.url)("eventail");
for (const [thrower, catcher] of [[required, imported], [imported, required]]) {
  const error = await new thrower.Eventail().principals.get("nobody").catch((error) => error);
  const { EventailError, ApiError, CursorExpiredError, ConnectionError } = catcher;
  class UsersOwn extends ApiError {}
  const matching = [EventailError, ApiError, CursorExpiredError, ConnectionError, UsersOwn].filter((kind) => error instanceof kind);
  console.log(...matching.map((kind) => kind.name));
}
`;

// Packing also builds dist/, which the browser example serves.
const cwd = await mkdtemp(join(tmpdir(), "eventail-user-"));
after(() => rm(cwd, { recursive: true }));
const packed = await run("npm", ["pack", "--silent", "--pack-destination", cwd]);
await writeFile(join(cwd, "package.json"), "{}");
await run("npm", ["install", "--offline", "--no-audit", `./${packed.stdout.trim()}`], { cwd });

const tsc = (...args: string[]) => run(resolve("node_modules/.bin/tsc"), ["--strict", "--skipDefaultLibCheck", ...args], { cwd });

/** Node.js can require an ES module only from 20.19 on, so that is switched off. */
const asEarlyNode20 = process.allowedNodeEnvironmentFlags.has("--experimental-require-module") ? ["--no-experimental-require-module"] : [];

async function node(url: string, ...args: string[]): Promise<string> {
  const env = { EVENTAIL_URL: url, EVENTAIL_API_KEY: apiKey };
  return (await run(process.execPath, [...asEarlyNode20, ...args], { cwd, env })).stdout;
}

test("the tarball compiles and runs the main job outside the checkout", async (t) => {
  await writeFile(join(cwd, "main.mts"), mainJob);
  await tsc("--module", "nodenext", "main.mts");
  const { url } = await startEventail(t);
  assert.equal(await node(url, "main.mjs"), "feed pro\nstream subscription.entered\n");
});

for (const [name, flags] of Object.entries({
  "commonjs, with the default target and resolution": ["--module", "commonjs"],
  node16: ["--module", "node16"],
  "preserve, with a bundler's resolution": ["--module", "preserve", "--moduleResolution", "bundler", "--target", "es2022"],
})) {
  test(`the tarball compiles and loads under tsc --module ${name}`, async (t) => {
    await writeFile(join(cwd, "required.ts"), requiringJob);
    await tsc(...flags, "required.ts");
    const { url } = await startEventail(t);
    assert.equal(await node(url, "required.js"), "admin\n");
  });
}

test("the tarball works under Jest's default setup", async (t) => {
  await writeFile(join(cwd, "user.test.js"), jestSuite);
  const { url } = await startEventail(t);
  const report = await node(url, resolve("node_modules/jest/bin/jest.js"), "--json", "--no-watchman", "--cacheDirectory", join(cwd, "cache"));
  assert.equal((JSON.parse(report) as { numPassedTests: number }).numPassedTests, 2);
});

test("an error of the required copy is an instance of the imported class, and the reverse", async (t) => {
  await writeFile(join(cwd, "both.mjs"), bothCopies);
  const { url } = await startEventail(t);
  assert.equal(await node(url, "both.mjs"), "EventailError ApiError\n".repeat(2));
});

test("the browser example serves its page, and tokens that open a stream", async (t) => {
  const { url, client } = await startEventail(t);
  const example = spawn(process.execPath, ["../../examples/browser/server.js"], {
    env: { EVENTAIL_URL: url, EVENTAIL_API_KEY: apiKey, PORT: "0" },
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => example.kill());
  const [greeting = ""] = await collect(createInterface(example.stdout), 1);
  const text = async (path: string, method = "GET") => (await fetch(greeting.replace("Open ", "") + path, { method })).text();
  for (const [path, mention] of Object.entries({ "/": "/page.js", "/page.js": "streamToken", "/config.js": url, "/eventail/index.js": "Eventail" })) {
    assert.ok((await text(path)).includes(mention), path);
  }

  const { next_cursor: cursor } = await client.events.page();
  const event = await client.events.publish({ type: "job.done" });
  const page = new Eventail({ url, apiKey: "", streamToken: () => text("/token", "POST") });
  assert.deepEqual(await collect(page.events.stream({ cursor }), 1), [event]);
});
