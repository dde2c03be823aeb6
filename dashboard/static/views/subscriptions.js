import { getAll } from "../lib/api.js";
import { context } from "../lib/context.js";
import { h } from "../lib/dom.js";
import { subscriptionName } from "../lib/format.js";
import { subscriptionHash } from "../lib/urls.js";
import { badge, button, card, chips, empty, header, primary, table } from "../ui/parts.js";
import { createSubscription } from "./subscription-forms.js";

export function stateBadge({ active, url, disabledReason }) {
  if (!active) return badge("Disabled", disabledReason && "bad");
  return url ? badge("Active", "good") : badge("Feed only");
}

export const typeChips = (patterns) => (context.forCustomer && patterns.includes("*") ? "All events" : chips(patterns));

const columns = () => [
  {
    label: "Endpoint",
    class: "broad",
    cell: (item) => [h("a", { href: subscriptionHash(item.id) }, subscriptionName(item)), item.description && h("small", {}, item.url)],
  },
  { label: "Events", class: "wide", cell: (item) => typeChips(item.events) },
  !context.forCustomer && { label: "Owner", class: "wide muted", cell: (item) => item.principalId },
  { label: "Status", class: "when", cell: stateBadge },
].filter(Boolean);

export async function subscriptionsView({ signal }) {
  const { can, words } = context;
  const subscriptions = await getAll("/subscriptions", "subscriptions", signal);
  const advice = can.manageSubscriptions && `Choose ${words.newSubscription}, and each matching event is posted to your URL until it answers with a 2xx.`;
  return [
    header({ title: words.Subscriptions, subtitle: words.aboutSubscriptions },
      can.manageSubscriptions && button(words.newSubscription, () => createSubscription(signal), primary)),
    card("", subscriptions.length ? table(columns(), subscriptions) : empty(`No ${words.subscriptions} yet`, advice)),
  ];
}
