// One subscription: its settings, its recent outcomes and its deliveries.
import { get, send } from "../lib/api.js";
import { context } from "../lib/context.js";
import { fill, h } from "../lib/dom.js";
import { subscriptionName } from "../lib/format.js";
import { idempotentPost } from "../lib/idempotency.js";
import { keepFresh } from "../lib/live.js";
import { path, subscriptionHash, subscriptionsHash } from "../lib/urls.js";
import { getVersion } from "../lib/versions.js";
import { changeAtOnce } from "../ui/changes.js";
import { outcomeChart } from "../ui/chart.js";
import { deliveryList } from "../ui/deliveries.js";
import { button, card, chips, code, command, danger, empty, facts, header, nextPage, notice, primary, tabs, time, toast } from "../ui/parts.js";
import { disableSubscription, editSubscription, purgeSubscription, recoverDeliveries, rotateSecret, settings } from "./subscription-forms.js";
import { stateBadge, typeChips } from "./subscriptions.js";

const disabledReasons = {
  gone: "The endpoint answered 410 Gone.",
  failing: "Every attempt failed for days.",
  retries_exhausted: "A request ran out of retries, and nothing may overtake it.",
};

function whyDisabled({ disabledReason, ordered }) {
  const { can, words } = context;
  if (disabledReason === "principal_deleted") return `Its owner was deleted. A new ${words.subscription} must take its place.`;
  const cause = disabledReasons[disabledReason] ?? "Nothing is being sent.";
  if (!can.manageSubscriptions) return cause;
  return disabledReason && ordered
    ? `${cause} Fix the endpoint, then choose Enable: it resumes where it stopped, with the events recorded since.`
    : `${cause} Enable it, then ${words.recover} what it missed.`;
}

function shown(value, { name, kind }) {
  if (!value) return undefined;
  if (name === "events") return typeChips(value);
  if (kind === "list") return chips(value);
  if (kind === "code") return code(value);
  return kind === "flag" ? "Yes" : String(value);
}

export async function subscriptionView(visit) {
  const { id, signal, reload } = visit;
  const { can, words, forCustomer } = context;
  const version = await getVersion(path`/subscriptions/${id}`, signal);
  const subscription = version.record;
  // The service may switch it off while the user watches its deliveries fail.
  async function noticeSwitch() {
    if ((await get(version.route, {}, signal)).active !== subscription.active && !document.querySelector("dialog")) await reload();
  }
  return [
    header(
      { back: { href: subscriptionsHash(), label: words.Subscriptions }, title: subscriptionName(subscription), badge: stateBadge(subscription), subtitle: code(id) },
      can.manageSubscriptions && actions(version, visit)),
    !subscription.active && notice(whyDisabled(subscription)),
    card("", facts({
      ...Object.fromEntries(settings.filter(({ name }) => name !== "description").map((setting) => [setting.label, shown(subscription[setting.name], setting)])),
      Headers: subscription.headerNames && chips(subscription.headerNames),
      Owner: !forCustomer && subscription.principalId,
      Created: time(subscription.createdAt),
    })),
    subscription.url
      ? await activity(visit, noticeSwitch)
      : card("", empty("It sends nothing", "It has no endpoint URL.", !forCustomer && command(`events --subscription ${id}`))),
  ];
}

function actions(version, { signal, reload }) {
  const { words, forCustomer } = context;
  const { route, record: { active, url }, ifMatch } = version;
  const post = idempotentPost();
  async function sendTest() {
    await post(`${route}/test`);
    toast("Test event queued");
  }
  const enable = () => changeAtOnce(() => send("PATCH", route, { active: true }, ifMatch), reload);
  return [
    button("Edit", () => editSubscription(route, reload, signal), { id: "edit" }),
    url && button("Rotate secret", () => rotateSecret(version, reload)),
    url && active && button(words.recoverMissed, () => recoverDeliveries(route)),
    active && button("Disable", () => disableSubscription(version, reload), danger),
    (!active || forCustomer) && button(words.Purge, () => purgeSubscription(version, reload), danger),
    !active && button("Enable", enable, primary),
    url && active && button("Send test", sendTest, primary),
  ];
}

async function activity({ id, query, signal }, afterRefresh) {
  const { can, words } = context;
  const hash = subscriptionHash(id);
  const load = (narrowing) => get(path`/subscriptions/${id}/deliveries`, narrowing, signal);
  const chart = h("div", {});
  const pager = h("div", {});
  const list = deliveryList(
    ({ eventType, eventId }) => ({
      name: words.typeName(eventType), href: can.readEvents && eventType !== "webhook.test" && path`#/events/${eventId}`, linkLabel: "View event",
    }),
    empty("No deliveries here", query.status ? "Choose All to see the others." : "One appears for each test, and each matching event."));
  let last;
  async function refresh() {
    const recent = await load({});
    const page = query.status || query.cursor ? await load({ status: query.status, cursor: query.cursor }) : recent;
    const snapshot = JSON.stringify([recent, page]);
    if (snapshot === last) return;
    last = snapshot;
    fill(chart, outcomeChart(recent.deliveries));
    list.update(page.deliveries);
    fill(pager, nextPage(hash, query, page.next_cursor));
  }
  await refresh();
  keepFresh(signal, () => refresh().then(afterRefresh), (error) => signal.aborted || toast(error.message));
  return [
    card("Recent attempts", chart, h("small", {}, "Of the latest 100 deliveries")),
    card("Deliveries", [list.element, pager], tabs(hash, query, "status", { All: "", Succeeded: "succeeded", Retrying: "pending", Failed: "failed" })),
  ];
}
