import { type Erasable, Eventail } from "eventail";
import type { Events } from "./events.js";

const client = new Eventail<Events>();
for await (const event of client.events.iterate()) {
  switch (event.type) {
    case "job.completed":
      event.data.rows satisfies number;
      // MISTAKE event.data.error;
      // MISTAKE event.data.attempt satisfies number;
      break;
    case "CertificateIssued.v2":
      event.data.serial satisfies number | bigint;
      // MISTAKE event.data.serial satisfies number;
      break;
    case "payment":
      if (event.data.method === "card") event.data.last4 satisfies string;
      // MISTAKE event.data.last4;
      break;
    case "tree":
      event.data.children[0]?.owner.home?.children satisfies unknown[] | undefined;
      break;
    case "webhook.test":
      event.data.subscriptionId satisfies string;
  }
}
for await (const event of new Eventail<Erasable<Events>>().events.iterate()) {
  if (event.type !== "job.completed") continue;
  // MISTAKE event.data.rows;
  if (event.data) event.data.rows satisfies number;
}
await client.events.publish({ type: "text", data: { choice: '"]; INJECTED #\n\\' } });
// MISTAKE await client.events.publish({ type: "subscription.exited", data: { customerId: "c", plan: "p", reason: "bored" } });
// MISTAKE await client.events.publish({ type: "job.completed" });
