// A real server, a webhook receiver and a browser, all on loopback.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer, request as httpRequest } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream";
import { text } from "node:stream/consumers";
import { after, before, test } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const adminKey = "dashboard-test-admin-key-0123456789";
const binary = process.env.EVENTAIL_TEST_BINARY ?? fileURLToPath(new URL("../../bin/eventail", import.meta.url));

export async function startServer() {
  const data = await mkdtemp(join(tmpdir(), "eventail-dashboard-"));
  let child, exited;
  async function start(address, retrySchedule = "1h") {
    child = spawn(binary, ["serve", "--listen", address, "--data", data, "--allow-local-webhooks", "--retry-schedule", retrySchedule, "--log-level", "error"], {
      env: { EVENTAIL_ADMIN_KEY: adminKey, AWS_EC2_METADATA_DISABLED: "true" },
      stdio: ["ignore", "pipe", "inherit"],
    });
    exited = once(child, "exit");
    for await (const line of createInterface(child.stdout)) {
      const url = line.match(/listening on (\S+)/)?.[1];
      if (url) return url;
    }
    throw new Error("the server ended before it listened");
  }
  async function kill() {
    child.kill();
    await exited;
  }
  const url = await start("127.0.0.1:0");
  /** A body that is a string is sent as it is. */
  const caller = (headers) => async (method, path, body, key = adminKey) => {
    const response = await fetch(`${url}/v1${path}`, {
      method, headers: { ...headers, Authorization: `Bearer ${key}`, Connection: "close" }, body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const answer = await response.text();
    assert.ok(response.ok, `${method} ${path}: ${answer}`);
    return answer && JSON.parse(answer);
  };
  return {
    url,
    call: caller({}),
    /** Creates a tenant, or changes the settings given, and returns a `call` that acts in it. */
    async tenant(id, settings = {}) {
      await caller({})("PUT", `/organizations/${id}`, settings);
      return caller({ "Eventail-Organization": id });
    },
    restart: (retrySchedule) => kill().then(() => start(new URL(url).host, retrySchedule)),
    stop: () => kill().then(() => rm(data, { recursive: true })),
  };
}

/** Answers each webhook with the [status, body] that `answer` gives for its event. */
export async function startReceiver(answer) {
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const [status, reply] = await answer(JSON.parse(body));
    response.writeHead(status, { "Content-Type": "text/html", Connection: "close" }).end(reply);
    server.emit("webhook", { body, headers: request.headers });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/hook`,
    /** Resolves to the first webhook that arrives once the action has begun. */
    after: async (action) => (await Promise.all([once(server, "webhook", { signal: AbortSignal.timeout(20_000) }), action()]))[0][0],
    stop: () => server.close(),
  };
}

/** Serves each server under its path prefix, as nginx does with `proxy_redirect off`. It emits the "chunk"s that it passes back. */
export async function startProxy(servers) {
  const proxy = createServer((request, response) => {
    const prefix = Object.keys(servers).find((prefix) => request.url.startsWith(`${prefix}/`));
    if (!prefix) return response.writeHead(404).end();
    const { method } = request;
    const headers = { ...request.headers, "x-forwarded-prefix": prefix };
    const upstream = httpRequest(servers[prefix].url + request.url.slice(prefix.length), { method, headers, agent: false }, (answer) => {
      response.writeHead(answer.statusCode, answer.headers);
      pipeline(answer, response, () => {});
      answer.on("data", (chunk) => proxy.emit("chunk", String(chunk)));
    });
    upstream.on("error", () => response.destroy());
    request.pipe(upstream);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  return Object.assign(proxy, {
    url: `http://127.0.0.1:${proxy.address().port}`,
    stop: () => proxy.close().closeAllConnections(),
  });
}

export function launchBrowser() {
  assert.ok(process.env.CHROMIUM, "set CHROMIUM to the browser's path, or run make test-dashboard");
  return chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
}

const server = {};
let browser;

/** Starts a server and a browser for the tests of a file, which has a process to itself. */
export function useServer() {
  before(async () => {
    Object.assign(server, await startServer());
    browser = await launchBrowser();
  });
  after(() => Promise.all([browser?.close(), server.stop?.()]));
  return server;
}

export const dashboard = (hash) => `${server.url}/dashboard/#${hash}`;

/**
 * Opens a page that notes console errors, exceptions, CSP violations and requests to a second origin in `problems`.
 * Chromium logs each failed request as an error, so a test names those that it causes in `expected`.
 * With `framing`, the page is a platform's own, and may also call the server.
 */
export async function openPage({ expected, framing, ...options } = {}) {
  const page = await browser.newPage(options);
  const problems = [];
  page.setDefaultTimeout(20_000);
  page.on("pageerror", (error) => problems.push(error.stack));
  let origin;
  page.on("request", (request) => {
    origin ??= new URL(request.url()).origin;
    const allowed = framing ? [origin, server.url] : [origin];
    if (!allowed.includes(new URL(request.url()).origin)) problems.push(`requested ${request.url()}`);
  });
  page.on("console", (message) => {
    const entry = `${message.text()} ${message.location().url}`;
    if (message.type() === "error" && !expected?.test(entry)) problems.push(entry);
  });
  await page.addInitScript(() => addEventListener("securitypolicyviolation", (event) => console.error(`CSP: ${event.violatedDirective}`)));
  return { page, problems };
}

/** A test with a page of its own, which fails if the page notes a problem. */
export function inBrowser(name, options, run) {
  test(name, async (t) => {
    const { page, problems } = await openPage(options);
    try {
      await run(page, t);
    } finally {
      await page.close();
      assert.deepEqual(problems, []);
    }
  });
}

export const phone = { viewport: { width: 375, height: 700 } };
export const fitsWidth = (page) => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);

/** The labels of the buttons in a view. */
export const buttons = (scope) => scope.locator("main button").allTextContents();
export const follow = (scope, name) => scope.getByRole("link", { name, exact: true }).click();
export const heading = (scope, name) => scope.getByRole("heading", { name, exact: true }).waitFor();
export const see = (scope, text) => scope.getByText(text).first().waitFor();
export const noDialog = (page) => page.waitForFunction(() => !document.querySelector("dialog"));
export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();

export async function signIn(page, url, key = adminKey) {
  await page.goto(url);
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
  await page.locator(".shell main :is(h1, h2)").first().waitFor();
}

export async function fillDialog(page, opener, values) {
  await press(page, opener);
  const dialog = page.getByRole("dialog");
  await dialog.waitFor();
  for (const [label, value] of Object.entries(values)) {
    const method = { string: "fill", boolean: "setChecked", object: "selectOption" }[typeof value];
    await dialog.getByLabel(label, { exact: true })[method](value);
  }
  return dialog;
}

export const submitDialog = async (page, opener, values, action) => press(await fillDialog(page, opener, values), action);

export async function takeSecret(page) {
  const secret = await page.locator(".secret").textContent();
  await press(page, "Done");
  return secret;
}

export function isSigned({ headers, body }, secret) {
  const hmac = createHmac("sha256", Buffer.from(secret.slice("whsec_".length), "base64"));
  return headers["webhook-signature"].includes(hmac.update(`${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`).digest("base64"));
}
