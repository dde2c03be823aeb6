// The feed: its latest events, optionally live, or its pages from the oldest.
import { getEvents } from "../lib/api.js";
import { context } from "../lib/context.js";
import { fill, h } from "../lib/dom.js";
import { follow } from "../lib/live.js";
import { go, path, withQuery } from "../lib/urls.js";
import { isNotice } from "../lib/words.js";
import { badge, button, card, code, command, empty, failure, header, nextPage, row, table, tabs, time } from "../ui/parts.js";

const hash = "#/events";
const pageSize = 50;
const mostLiveRows = 200;

export const erasedBadge = ({ erased }) => erased && badge("Erased", "warn");

export function dataPreview({ type, data, erased }) {
  if (erased || (context.forCustomer && isNotice(type))) return undefined;
  return code(data.slice(0, 120));
}

const eventColumns = () => [
  { label: "Type", cell: (event) => [h("a", { href: path`#/events/${event.id}` }, context.words.typeName(event.type)), " ", erasedBadge(event)] },
  !context.forCustomer && { label: "Namespace", class: "wide muted", cell: (event) => event.namespace ?? "—" },
  { label: "Data", class: "wide muted broad", cell: dataPreview },
  { label: "Recorded", class: "when muted", cell: (event) => time(event.recordedAt) },
].filter(Boolean);

export async function eventsView(visit) {
  const { query, reload } = visit;
  const live = Boolean(query.live) && !query.from;
  const state = h("span", { class: "badge", role: "status" }, "Connecting");
  const toggleLive = () => go(withQuery(hash, { ...filterOf(query), live: !live && "1" }));
  return [
    header({ title: "Events", badge: live && state, subtitle: context.words.aboutEvents },
      !live && button("Refresh", reload, { id: "refresh" }),
      button("Live", toggleLive, { id: "live", class: "button dot", "aria-pressed": String(live) })),
    toolbar(query),
    card("", await feed(visit, live && state).catch((error) => failure(error, reload))),
  ];
}

const filterOf = ({ types, namespace_prefix }) => ({ types, namespace_prefix });

function toolbar(query) {
  const input = (name, label, example) =>
    h("input", { id: name, name, type: "search", value: query[name], "aria-label": label, placeholder: `${label}: ${example}`, autocapitalize: "off" });
  function onsubmit(event) {
    event.preventDefault();
    go(withQuery(hash, { ...query, cursor: "", ...Object.fromEntries(new FormData(event.target)) }));
  }
  return h("form", { class: "toolbar", role: "search", onsubmit },
    input("types", "Types", "job.*, order.paid"),
    !context.forCustomer && input("namespace_prefix", "Namespace prefix", "acme/prod/"),
    h("button", { id: "filter", class: "button" }, "Filter"),
    tabs(hash, query, "from", { Latest: "", Oldest: "oldest" }));
}

async function feed({ query, signal, reload }, liveState) {
  const filter = filterOf(query);
  const start = query.from ? { cursor: query.cursor } : { latest: true };
  const page = await getEvents("/events", { ...filter, ...start, limit: pageSize }, signal);
  const columns = eventColumns();
  const list = table(columns, query.from ? page.events : page.events.toReversed());
  const body = h("div", {}, page.events.length ? list : noEvents(query), nextPage(hash, query, query.from && page.has_more && page.next_cursor));

  function onEvents(events) {
    if (!events.length) return;
    const [rows] = list.tBodies;
    for (const event of events.slice(-mostLiveRows)) {
      rows.prepend(row(columns, event));
      rows.firstChild.classList.add("fresh");
    }
    while (rows.children.length > mostLiveRows) rows.lastChild.remove();
    if (!body.contains(list)) fill(body, list);
  }
  function onState(text) {
    if (liveState.textContent !== text) liveState.textContent = text;
    liveState.className = `badge ${{ Reconnecting: "warn", Stopped: "bad" }[text] ?? "good"}`;
  }
  if (liveState) {
    follow({ filter, cursor: page.next_cursor, signal, onEvents, onState }).catch((error) => {
      onState("Stopped");
      fill(body, failure(error, reload));
    });
  }
  return body;
}

function noEvents({ types, namespace_prefix, cursor }) {
  if (cursor) return empty("No later events", "Choose Latest to see the newest.");
  if (types || namespace_prefix) {
    return empty("No events match", "Types are case-sensitive, and * matches any run of characters.", h("a", { class: "button", href: hash }, "Clear filters"));
  }
  if (context.forCustomer) return empty("No events yet", "Turn on Live to see them as they happen.");
  return empty("No events yet", "Turn on Live, then publish one from a terminal.", command(`publish job.completed --data '{"rows":42}'`));
}
