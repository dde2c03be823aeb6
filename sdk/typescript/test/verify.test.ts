import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { runInNewContext } from "node:vm";
import { parseJson, verify, verifyBatch } from "../src/index.js";

interface Vector {
  name: string;
  secrets: string[];
  headers: Record<string, string>;
  body: string;
  now: number;
  want: string;
  batch?: string[];
}

const file = readFileSync("../testdata/webhook-vectors.json", "utf8");
const { vectors, badSecrets } = JSON.parse(file) as { vectors: Vector[]; badSecrets: string[] };
assert.ok(vectors.length > 0 && badSecrets.length > 0);

/** The forms in which frameworks hand over one request. */
function requestsOf(body: string, headers: Record<string, string>) {
  const pairs = Object.entries(headers);
  const mapped = <T>(change: (value: string) => T) => Object.fromEntries(pairs.map(([name, value]) => [name, change(value)]));
  const foreign = runInNewContext(`new ArrayBuffer(${Buffer.byteLength(body)})`) as ArrayBuffer;
  Buffer.from(foreign).write(body);
  return [
    [body, { ...headers, absent: undefined }],
    [Buffer.from(body), new Headers(headers)],
    [foreign, new Headers([...pairs, ...pairs])],
    [body, new Map(pairs)],
    [body, pairs],
    [body, pairs.flat()],
    [body, mapped((value) => [value, value])],
    [body, mapped((value) => value.split(","))],
    [body, mapped((value) => Buffer.from(value))],
  ] as const;
}

for (const { name, secrets, headers, body, now, want, batch } of vectors) {
  test(`vector: ${name}`, async () => {
    for (const request of requestsOf(body, headers)) {
      const one = () => verify(request[0], request[1], secrets, { now: new Date(now * 1000) });
      const all = () => verifyBatch(request[0], request[1], secrets, { now: new Date(now * 1000 + 999) });
      if (want !== "ok") {
        for (const run of [one, all]) await assert.rejects(run, { name: "VerificationError", reason: want });
        continue;
      }
      assert.deepEqual(await all(), (batch ?? [body]).map(parseJson));
      if (batch) await assert.rejects(one, { name: "VerificationError", reason: "unexpected_batch" });
      else assert.deepEqual(await one(), parseJson(body));
    }
  });
}

test("a secret that the server refuses is the caller's mistake", async () => {
  for (const secret of badSecrets) await assert.rejects(verify("{}", {}, secret), { name: "TypeError", message: /base64/ });
});

test("headers may be only a get method, or null", async () => {
  const [{ body, headers, secrets, now }] = vectors as [Vector];
  const getter = { get: (name: string) => new Headers(headers).get(name) };
  assert.deepEqual(await verify(body, getter, secrets, { now: new Date(now * 1000) }), parseJson(body));
  await assert.rejects(verify(body, null, secrets), { reason: "missing_headers" });
});

test("a parsed body or a missing secret is the caller's mistake", async () => {
  // @ts-expect-error: the body has been parsed
  await assert.rejects(verify({ id: "evt_1" }, {}, "a secret"), /raw body/);
  // @ts-expect-error: an unset environment variable
  await assert.rejects(verify("{}", {}, undefined), /needs the subscription's secret/);
});
