// One subscription: its settings, its recent outcomes and its deliveries.
import { get, send } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { subscriptionName } from "../lib/format.js";
import { idempotentPost } from "../lib/idempotency.js";
import { keepFresh } from "../lib/live.js";
import { path } from "../lib/urls.js";
import { getVersion } from "../lib/versions.js";
import { changeAtOnce } from "../ui/changes.js";
import { outcomeChart } from "../ui/chart.js";
import { deliveryList } from "../ui/deliveries.js";
import { button, card, chips, code, danger, empty, facts, header, nextPage, notice, primary, tabs, time, toast } from "../ui/parts.js";
import { disableSubscription, editSubscription, purgeSubscription, recoverDeliveries, rotateSecret, settings } from "./subscription-forms.js";
import { stateBadge } from "./subscriptions.js";

const disabledReasons = {
  gone: "The endpoint answered 410 Gone.",
  failing: "Every attempt failed for days.",
  retries_exhausted: "A request ran out of retries, and nothing may overtake it.",
};

function whyDisabled({ disabledReason, ordered }) {
  if (disabledReason === "principal_deleted") return "Its owner was deleted. Create a new subscription in its place.";
  const cause = disabledReasons[disabledReason] ?? "Nothing is being sent.";
  return disabledReason && ordered
    ? `${cause} Fix the endpoint, then choose Enable: it resumes where it stopped, with the events recorded since.`
    : `${cause} Enable it, then recover what it missed.`;
}

function shown(value, kind) {
  if (!value) return undefined;
  if (kind === "list") return chips(value);
  if (kind === "code") return code(value);
  return kind === "flag" ? "Yes" : String(value);
}

export async function subscriptionView(context) {
  const { id, signal, reload } = context;
  const version = await getVersion(path`/subscriptions/${id}`, signal);
  const subscription = version.record;
  // The service may switch it off while the user watches its deliveries fail.
  async function noticeSwitch() {
    if ((await get(version.route, {}, signal)).active !== subscription.active && !document.querySelector("dialog")) await reload();
  }
  return [
    header(
      { back: { href: "#/subscriptions", label: "Subscriptions" }, title: subscriptionName(subscription), badge: stateBadge(subscription), subtitle: code(id) },
      actions(version, reload)),
    !subscription.active && notice(whyDisabled(subscription)),
    card("", facts({
      ...Object.fromEntries(settings.filter(({ name }) => name !== "description").map(({ name, label, kind }) => [label, shown(subscription[name], kind)])),
      Headers: shown(subscription.headerNames, "list"),
      Owner: subscription.principalId,
      Created: time(subscription.createdAt),
    })),
    subscription.url
      ? await activity(context, noticeSwitch)
      : card("", empty("It sends nothing", "Add an endpoint URL, or read what it selects from the feed.", h("pre", {}, `eventail events --subscription ${id}`))),
  ];
}

function actions(version, reload) {
  const { route, record: { active, url }, ifMatch } = version;
  const post = idempotentPost();
  async function sendTest() {
    await post(`${route}/test`);
    toast("Test event queued");
  }
  const enable = () => changeAtOnce(() => send("PATCH", route, { active: true }, ifMatch), reload);
  return [
    button("Edit", () => editSubscription(route, reload), { id: "edit" }),
    url && button("Rotate secret", () => rotateSecret(version, reload)),
    url && active && button("Recover", () => recoverDeliveries(route)),
    !active && button("Purge", () => purgeSubscription(version, reload), danger),
    active ? button("Disable", () => disableSubscription(version, reload), danger) : button("Enable", enable, primary),
    url && active && button("Send test", sendTest, primary),
  ];
}

async function activity({ id, query, signal }, afterRefresh) {
  const hash = path`#/subscriptions/${id}`;
  const load = (narrowing) => get(path`/subscriptions/${id}/deliveries`, narrowing, signal);
  const chart = h("div", {});
  const pager = h("div", {});
  const list = deliveryList(
    ({ eventType, eventId }) => ({ name: eventType, href: eventType !== "webhook.test" && path`#/events/${eventId}`, linkLabel: "View event" }),
    empty("No deliveries here", query.status ? "Choose All to see the others." : "Send a test, or publish a matching event."));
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
