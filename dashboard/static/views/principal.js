// One principal: its permissions, its scope, its limits and its keys.
import { send } from "../lib/api.js";
import { context } from "../lib/context.js";
import { scopeOf } from "../lib/format.js";
import { go, path } from "../lib/urls.js";
import { getVersion } from "../lib/versions.js";
import { changeCurrentDialog, changeDialog } from "../ui/changes.js";
import { button, card, chips, danger, facts, header, time } from "../ui/parts.js";
import { grantFields, grantOf } from "./access.js";
import { keysCard } from "./keys.js";
import { limitChips, limitFields } from "./limits.js";

export async function principalView(visit) {
  const { id, signal, reload } = visit;
  const { me } = context;
  const route = path`/principals/${id}`;
  const [version, keys] = await Promise.all([getVersion(route, signal), keysCard(visit)]);
  const principal = version.record;
  const isMe = id === me.principalId && me.organization === me.homeOrganization;

  const edit = () => changeCurrentDialog(route, reload, ({ record, ifMatch }) => ({
    title: "Edit principal", fields: grantFields, values: record, action: "Save",
    cautions: (_, changes) => cautionsOf(record, { ...record, ...changes }, isMe),
    // A field that wasn't touched goes back as it came. Read from the form it would be trimmed, and a shorter prefix covers more.
    submit: (_, changes) => send("PUT", route, grantOf({ ...record, ...changes }), ifMatch).then(reload),
  }));
  const editLimits = () => changeCurrentDialog(route, reload, ({ record, ifMatch }) => ({
    title: "Edit limits", intro: "The organization's limits hold as well.", fields: limitFields, values: record.limits, action: "Save",
    cautions: () => (isMe ? [`You are signed in as ${id}, and can't loosen your own limits again.`] : []),
    submit: (_, limits) => send("PUT", route, { ...grantOf(record), limits }, ifMatch).then(reload),
  }));
  const remove = () => changeDialog(version, reload, ({ ifMatch }) => ({
    title: `Delete ${id}?`,
    intro: [isMe && "You are signed in as this principal, and will be signed out. ", "Its keys are revoked and its subscriptions disabled. This can't be undone."],
    action: "Delete", tone: "danger",
    submit: () => send("DELETE", route, undefined, ifMatch).then(() => go("#/access")),
  }));

  return [
    header({ back: { href: "#/access", label: "Access" }, title: id },
      button("Edit", edit, { id: "edit" }), button("Limits", editLimits), button("Delete", remove, danger)),
    card("", facts({
      Permissions: principal.permissions.length ? chips(principal.permissions) : "None",
      Scope: scopeOf(principal),
      Limits: limitChips(principal.limits) || "None",
      "Organization's limits": limitChips(me.organizationLimits),
      Created: time(principal.createdAt),
    })),
    keys,
  ];
}

const isScoped = ({ namespace, namespacePrefix }) => Boolean(namespace || namespacePrefix);

function cautionsOf(before, after, isMe) {
  const dropped = before.permissions.filter((permission) => !after.permissions.includes(permission));
  return [
    isScoped(before) && !isScoped(after) && `With no scope, ${before.id} and its webhooks get the events of every namespace.`,
    isMe && dropped.length > 0 && `You are signed in as ${before.id}, and are giving up ${dropped.join(", ")}. You may not be able to undo this yourself.`,
    isMe && scopeOf(before) !== scopeOf(after) && `You are signed in as ${before.id}, and are changing your own scope. You may not be able to undo this yourself.`,
  ].filter(Boolean);
}
