// The event types that the organization has listed, and whether others are refused.
import { getAll, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { withSource } from "../lib/json.js";
import { go, path } from "../lib/urls.js";
import { getVersion, putNew } from "../lib/versions.js";
import { changeAtOnce, changeDialog } from "../ui/changes.js";
import { formDialog } from "../ui/dialog.js";
import { badge, button, card, header, primary, table } from "../ui/parts.js";

const statuses = { active: ["Active", "good"], deprecated: ["Deprecated", "warn"], retired: ["Retired", "bad"] };

export const statusBadge = ({ status, builtIn }) => (builtIn ? badge("Built in") : badge(...statuses[status]));

export const typeFields = [
  { name: "description", label: "Description" },
  {
    name: "status", label: "Status", kind: "choice", choices: Object.fromEntries(Object.entries(statuses).map(([status, [label]]) => [status, label])),
    help: "A retired type can't be published or newly subscribed to.",
  },
  {
    name: "schema", label: "JSON Schema", kind: "json", placeholder: '{"type": "object", "required": ["orderId"]}',
    help: "An event's data must satisfy it. Leave it empty to accept any data.",
  },
];

export const definitionOf = ({ description, status, schema }) => withSource({ status, description: description ?? undefined }, "schema", schema);

const columns = [
  { label: "Type", cell: ({ type }) => h("a", { href: path`#/catalog/${type}` }, type) },
  { label: "Description", class: "wide muted broad", cell: ({ description }) => description },
  { label: "Data", class: "wide muted action", cell: ({ schema }) => ((schema ?? true) === true ? "Any" : "Schema") },
  { label: "Status", class: "action", cell: statusBadge },
];

export async function catalogView({ signal, reload }) {
  const [types, organization] = await Promise.all([getAll("/event-types", "eventTypes", signal), getVersion("/organization", signal)]);
  return [
    header({ title: "Catalog", subtitle: "Event types, and the schemas that their data must satisfy." }, button("New type", createType, primary)),
    card("", strictSwitch(organization, reload)),
    card("", table(columns, types.toSorted((a, b) => Boolean(a.builtIn) - Boolean(b.builtIn)))),
  ];
}

function strictSwitch(organization, reload) {
  const strict = organization.record.strictEventTypes;
  const flip = () => send("PATCH", organization.route, { strictEventTypes: !strict }, organization.ifMatch);
  const turnOff = () => changeAtOnce(flip, reload);
  const turnOn = () => changeDialog(organization, reload, () => ({
    title: "Refuse unlisted types?", intro: "From now on, publishing a type that is not in the catalog fails.", action: "Turn on",
    submit: () => flip().then(reload),
  }));
  return h("div", { class: "setting" },
    h("div", {},
      h("h2", {}, "Strict event types"),
      h("p", {}, strict ? "Only the types in the catalog can be published." : "Types that are not in the catalog can be published too.")),
    button("", strict ? turnOff : turnOn, { id: "strict", class: "switch", role: "switch", "aria-label": "Strict event types", "aria-checked": String(Boolean(strict)) }));
}

const createType = () =>
  formDialog({
    title: "New event type",
    fields: [{ name: "type", label: "Type", required: true, placeholder: "order.paid" }, ...typeFields],
    action: "Create",
    async submit({ type, ...definition }) {
      if (!type) throw new Error("Give the type a name.");
      await putNew(path`/event-types/${type}`, definitionOf(definition), `${type} already exists. Open it to edit it.`);
      go(path`#/catalog/${type}`);
    },
  });
