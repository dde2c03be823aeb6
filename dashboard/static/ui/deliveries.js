// A list of deliveries, each of which opens to its attempts.
import { context } from "../lib/context.js";
import { fill, h } from "../lib/dom.js";
import { count, formatDuration } from "../lib/format.js";
import { idempotentPost } from "../lib/idempotency.js";
import { path } from "../lib/urls.js";
import { badge, button, time, toast } from "./parts.js";

const statuses = { succeeded: ["Succeeded", "good"], pending: ["Retrying", "warn"], failed: ["Failed", "bad"] };

const failureReasons = () => ({
  retries_exhausted: "Out of retries",
  subscription_inactive: `The ${context.words.subscription} was disabled`,
  not_permitted: context.words.notPermitted,
  event_expired: "The event expired",
  event_erased: "The event was erased",
});

/** Returns an element, and an `update` that keeps open rows and the focus. `describe` gives a delivery's name and link, and may know it as `erased`. */
export function deliveryList(describe, whenEmpty) {
  const element = h("div", {});
  const post = idempotentPost();
  let shown;
  function update(deliveries) {
    const snapshot = JSON.stringify(deliveries);
    if (snapshot === shown) return;
    shown = snapshot;
    const opened = new Set([...element.querySelectorAll("details[open]")].map(({ id }) => id));
    const focused = element.contains(document.activeElement) && document.activeElement.id;
    fill(element, deliveries.length ? deliveries.map((delivery) => entry(delivery, describe(delivery), opened, post)) : whenEmpty);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
  return { element, update };
}

function entry(delivery, { name, href, linkLabel, erased }, opened, post) {
  const { can, words } = context;
  const { subscriptionId, eventId, eventType, failureReason, lastAttempt, nextAttemptAt } = delivery;
  const repeatable = can.manageSubscriptions && eventType !== "webhook.test" && !erased && failureReason !== "event_erased";
  const id = `${subscriptionId}-${eventId}`;
  async function redeliver() {
    await post(path`/subscriptions/${subscriptionId}/redeliver/${eventId}`);
    toast(words.redeliveryQueued);
  }
  return h("details", { id, class: "delivery", open: opened.has(id) },
    h("summary", { id: `${id}-summary` },
      badge(...statuses[delivery.status]),
      h("strong", {}, name),
      h("small", {}, nextAttemptAt ? ["Next retry ", time(nextAttemptAt)] : failureReasons()[failureReason]),
      h("small", {}, count(delivery.attempts, "attempt")),
      lastAttempt && h("small", { class: "wide" }, time(lastAttempt.at))),
    h("ol", {}, delivery.history.toReversed().map(attempt)),
    h("div", { class: "actions" },
      href && h("a", { id: `${id}-link`, class: "button", href }, linkLabel),
      repeatable && button(words.Redeliver, redeliver, { id: `${id}-redeliver` })));
}

const attempt = ({ at, statusCode, latencyMs, error, response }) =>
  h("li", {},
    h("div", { class: "line" },
      badge(statusCode ?? "No answer", error ? "bad" : "good"), time(at), h("small", {}, formatDuration(latencyMs)), h("small", {}, error)),
    response && h("pre", {}, response));
