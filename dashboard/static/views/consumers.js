// The positions in the feed that the server keeps for this principal.
import { getAll, send } from "../lib/api.js";
import { context } from "../lib/context.js";
import { h } from "../lib/dom.js";
import { count, formatDuration } from "../lib/format.js";
import { path, withQuery } from "../lib/urls.js";
import { changeCurrentDialog } from "../ui/changes.js";
import { badge, button, card, code, command, danger, empty, header, notice, table, time } from "../ui/parts.js";

function lagOf({ expired, lag }) {
  if (expired) return badge("Expired", "bad");
  if (!lag.events && !lag.more) return badge("Caught up", "good");
  return [badge(lag.more ? `${lag.events}+ events` : count(lag.events, "event"), "warn"), h("small", {}, `${formatDuration(lag.seconds * 1000)} behind`)];
}

const unread = ({ name, cursor, expired }) => (expired ? name : h("a", { href: withQuery("#/events", { from: "position", cursor }) }, name));

export async function consumersView({ signal, reload }) {
  const consumers = await getAll("/consumers", "consumers", signal);
  const remove = ({ name }) => changeCurrentDialog(path`/consumers/${name}`, reload, ({ route, record, ifMatch }) => ({
    title: `Delete ${name}?`,
    intro: ["It last moved on ", time(record.updatedAt), ", to ", code(record.cursor), ". That position is forgotten, so a job that uses this name starts over."],
    action: "Delete", tone: "danger",
    submit: () => send("DELETE", route, undefined, ifMatch).then(reload),
  }));
  const columns = [
    { label: "Consumer", cell: unread },
    { label: "Position", class: "wide muted broad", cell: ({ cursor }) => code(cursor) },
    { label: "Lag", cell: lagOf },
    { label: "Last moved", class: "wide muted", cell: ({ updatedAt }) => time(updatedAt) },
    { label: "Action", class: "action", cell: (consumer) => button("Delete", () => remove(consumer), danger) },
  ];
  return [
    header({ title: "Consumers", subtitle: `Named positions in the feed, kept for ${context.me.principalId}. Open one to see what it has yet to read.` },
      button("Refresh", reload, { id: "refresh" })),
    consumers.some(({ expired }) => expired) && notice("An expired consumer fell behind the retention, and may have missed events. Delete it to start at the oldest event kept."),
    card("", consumers.length
      ? table(columns, consumers)
      : empty("No consumers yet", "A job that reads the feed can keep its place here. Each principal sees only its own.",
        command("events --consumer nightly --advance"))),
  ];
}
