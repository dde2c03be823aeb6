// One event, with its JSON and its deliveries.
import { getAll, getEvents } from "../lib/api.js";
import { context } from "../lib/context.js";
import { h } from "../lib/dom.js";
import { subscriptionName } from "../lib/format.js";
import { keepFresh } from "../lib/live.js";
import { path, subscriptionHash } from "../lib/urls.js";
import { isNotice } from "../lib/words.js";
import { deliveryList } from "../ui/deliveries.js";
import { button, card, code, copyButton, danger, empty, facts, header, jsonBlock, notice, time, toast } from "../ui/parts.js";
import { eraseEvent } from "./erasure.js";
import { erasedBadge } from "./events.js";

export async function eventView({ id, signal, reload }) {
  const { can, words, forCustomer } = context;
  const load = () => getEvents(path`/events/${id}`, {}, signal);
  const { event, deliveries } = await load();
  const subscriptions = deliveries.length ? await getAll("/subscriptions", "subscriptions", signal) : [];
  const names = new Map(subscriptions.map((subscription) => [subscription.id, subscriptionName(subscription)]));
  const list = deliveryList(
    ({ subscriptionId }) => ({
      name: names.get(subscriptionId) ?? subscriptionId, href: subscriptionHash(subscriptionId), linkLabel: `View ${words.subscription}`, erased: event.erased,
    }),
    empty("No deliveries", words.noDeliveries));
  list.update(deliveries);
  async function refresh() {
    const current = await load();
    // A page that was left open must not go on showing erased data.
    if (current.event.erased && !event.erased) await reload();
    else list.update(current.deliveries);
  }
  keepFresh(signal, refresh, (error) => signal.aborted || toast(error.message));

  return [
    header({ back: { href: "#/events", label: "Events" }, title: words.typeName(event.type), badge: erasedBadge(event), subtitle: code(event.id) },
      can.erase && !event.erased && !isNotice(event.type) && button("Erase", () => eraseEvent(event), danger)),
    event.erased && notice("This event's data was erased, and it can't be sent again."),
    card("", facts({
      Occurred: time(event.occurredAt),
      Recorded: time(event.recordedAt),
      Namespace: event.namespace,
      Workflow: event.workflow,
      Execution: event.executionId && h("a", { href: path`#/executions/${event.executionId}` }, event.executionId),
      Principal: !forCustomer && event.principalId,
    })),
    can.readSubscriptions && card("Deliveries", list.element),
    forCustomer ? dataCard(event) : card("JSON", jsonBlock(event.source), copyButton(event.source)),
  ];
}

/** The rest of the event's JSON is in the API's terms, and so is a notice's data. */
function dataCard({ type, data, erased }) {
  if (erased) return undefined;
  if (!isNotice(type)) return card("Data", jsonBlock(data), copyButton(data));
  const { subscriptionId, eventId } = JSON.parse(data);
  return card("It concerns", facts({
    [context.words.Subscription]: h("a", { href: subscriptionHash(subscriptionId) }, subscriptionId),
    Event: eventId && h("a", { href: path`#/events/${eventId}` }, eventId),
  }));
}
