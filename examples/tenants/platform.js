// All that the app asks of Eventail, with its one API key. Each customer is a tenant.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Eventail } from "../../sdk/typescript/dist/index.js";

export const eventailUrl = process.env.EVENTAIL_URL || "http://127.0.0.1:8080";
export const customers = new Map([["acme", "Acme"], ["globex", "Globex"]]);

const eventail = new Eventail({ url: eventailUrl });

/** @param {string} origin The app's own, which may then frame the portal. */
export async function setUp(origin) {
  await eventail.portal.putSettings({ name: "Exports", color: "#0f766e", frameOrigins: [origin] });
  await eventail.eventTypes.put("export.progressed", { description: "An export has written more rows.", example: { percent: 40 } });
  await eventail.eventTypes.put("export.finished", { description: "An export is ready to download.", example: { rows: 1200 } });
  for (const [id, name] of customers) await eventail.organizations.put(id, { name });
}

/** @param {string} customer */
export async function portalAccess(customer) {
  const { token, portalUrl } = await eventail.organization(customer).accessTokens.create();
  return { token, portalUrl };
}

/**
 * The token is the customer's and is bound to the job, so another customer's job id opens an empty stream.
 * @param {string} customer
 * @param {string} jobId
 */
export async function progressToken(customer, jobId) {
  const { token } = await eventail.organization(customer).createStreamToken({ executionId: jobId });
  return { token };
}

/** @param {string} customer */
export function startExport(customer) {
  const jobId = `job_${randomUUID()}`;
  runExport(customer, jobId).catch((error) => console.error(`${jobId}: ${error.message}`));
  return { jobId };
}

/**
 * @param {string} customer
 * @param {string} executionId
 */
async function runExport(customer, executionId) {
  const { events } = eventail.organization(customer);
  for (let percent = 20; percent < 100; percent += 20) {
    await events.publish({ type: "export.progressed", executionId, data: { percent } });
    await sleep(400); // in place of the work
  }
  await events.publish({ type: "export.finished", executionId, data: { rows: 1200 } });
}
