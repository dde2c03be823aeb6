// The views that the dashboard and the portal both have.
import { context } from "../lib/context.js";
import { catalogView } from "./catalog.js";
import { eventTypeView } from "./event-type.js";
import { eventView } from "./event.js";
import { eventsView } from "./events.js";
import { executionView } from "./execution.js";
import { subscriptionView } from "./subscription.js";
import { subscriptionsView } from "./subscriptions.js";

export function sharedRoutes() {
  const { subscriptions } = context.words;
  return [
    { pattern: /^\/events$/, section: "events", view: eventsView },
    { pattern: /^\/events\/(.+)$/, section: "events", view: eventView },
    { pattern: /^\/executions\/(.+)$/, section: "events", view: executionView },
    { pattern: new RegExp(`^/${subscriptions}$`), section: "subscriptions", view: subscriptionsView },
    { pattern: new RegExp(`^/${subscriptions}/(.+)$`), section: "subscriptions", view: subscriptionView },
    { pattern: /^\/catalog$/, section: "catalog", view: catalogView },
    { pattern: /^\/catalog\/(.+)$/, section: "catalog", view: eventTypeView },
  ];
}
