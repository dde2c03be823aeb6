// An app whose customers run exports, watch their progress, and manage their own webhooks. The API key stays on this side.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { customers, eventailUrl, portalAccess, progressToken, setUp, startExport } from "./platform.js";

const contentTypes = { html: "text/html", js: "text/javascript" };

/**
 * @param {keyof typeof contentTypes} type
 * @param {string} name
 */
const file = async (type, name) => ({ type: contentTypes[type], body: await readFile(new URL(`${name}.${type}`, import.meta.url)) });

/** @param {object} value */
const json = (value) => ({ type: "application/json", body: JSON.stringify(value) });

/** @param {import("node:http").IncomingMessage} request */
async function answer({ method, url = "" }) {
  if (url === "/page.js") return file("js", "page");
  const sdkFile = /^\/eventail\/(\w+)\.js$/.exec(url)?.[1];
  if (sdkFile) return file("js", `../../sdk/typescript/dist/${sdkFile}`);

  // This example has no sign-in. A real app takes the customer from the user's session, never from the URL.
  const [, customer = "", path = ""] = /^\/(\w+)(\/.*)$/.exec(url) ?? [];
  if (!customers.has(customer)) return undefined;
  const route = `${method} ${path}`;
  if (route === "GET /") return file("html", "index");
  if (route === "GET /account") return json({ name: customers.get(customer), eventailUrl });
  if (route === "POST /portal-access") return json(await portalAccess(customer));
  if (route === "POST /jobs") return json(startExport(customer));
  const jobId = /^POST \/jobs\/([\w-]+)\/token$/.exec(route)?.[1];
  return jobId ? json(await progressToken(customer, jobId)) : undefined;
}

const server = createServer(async (request, response) => {
  try {
    const found = await answer(request);
    if (found) response.writeHead(200, { "Content-Type": `${found.type}; charset=utf-8`, "Cache-Control": "no-store" }).end(found.body);
    else response.writeHead(404).end();
  } catch (error) {
    console.error(String(error));
    response.writeHead(500).end();
  }
});
await once(server.listen(Number(process.env.PORT ?? 3000), "127.0.0.1"), "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
await setUp(`http://127.0.0.1:${port}`);
console.log(`Open http://127.0.0.1:${port}/acme/`);
