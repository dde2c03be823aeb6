// Takes the README's picture, of a subscription with made-up events. Usage: node screenshot.js FILE
import { setTimeout as sleep } from "node:timers/promises";
import { launchBrowser, see, signIn, startReceiver, startServer } from "./harness.js";

const types = ["invoice.paid", "order.placed", "order.shipped", "invoice.sent", "order.refunded"];
/** The chart has 40 bars, of a second each at the least. These are the events of each second. */
const eventsPerSecond = [..."12132234322123345432231223432123322343"].map(Number);

const server = await startServer();
const receiver = await startReceiver(async ({ data }) => {
  await sleep(25);
  return data.number % 13 === 2 ? [503, "Try again later"] : [200, "OK"];
});
const browser = await launchBrowser();
try {
  const { id } = await server.call("POST", "/subscriptions", {
    description: "Billing service", url: receiver.url, secret: "a-secret-for-the-picture",
    events: ["order.*", "invoice.*"], namespacePrefix: "acme/", filter: "data.amount > 0",
  });
  let number = 0;
  for (const count of eventsPerSecond) {
    const event = () => ({ type: types[++number % types.length], namespace: "acme/prod", data: { number, amount: 25 } });
    await Promise.all([server.call("POST", "/events/batch", { events: Array.from({ length: count }, event) }), sleep(1000)]);
  }
  const page = await browser.newPage({ viewport: { width: 1280, height: 812 }, locale: "en-US" });
  await signIn(page, `${server.url}/dashboard/#/subscriptions/${id}`);
  await see(page, "Success rate");
  await page.screenshot({ path: process.argv[2] });
} finally {
  await Promise.all([browser.close(), receiver.stop(), server.stop()]);
}
