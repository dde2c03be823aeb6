// One type of the catalog, with its example and its schema.
import { send } from "../lib/api.js";
import { exampleOf, parseType } from "../lib/catalog.js";
import { context } from "../lib/context.js";
import { h } from "../lib/dom.js";
import { path, withQuery } from "../lib/urls.js";
import { getVersion } from "../lib/versions.js";
import { changeCurrentDialog } from "../ui/changes.js";
import { button, card, copyButton, empty, facts, header, jsonBlock, notice, time } from "../ui/parts.js";
import { definitionOf, internalBadge, statusBadge, typeFields } from "./catalog.js";

export async function eventTypeView({ id, signal, reload }) {
  const { can, words, forCustomer } = context;
  const route = path`/event-types/${id}`;
  const record = parseType((await getVersion(route, signal)).source);
  const { schema } = record;
  const example = exampleOf(record);
  const edit = () => changeCurrentDialog(route, reload, (version) => {
    const values = parseType(version.source);
    return {
      title: `Edit ${id}`, intro: "Events that are already recorded stay as they are.", fields: typeFields, values, action: "Save",
      submit: (_, changes) => send("PUT", route, definitionOf({ ...values, ...changes }), version.ifMatch).then(reload),
    };
  });
  return [
    header({ back: { href: "#/catalog", label: words.Catalog }, title: id, badge: [statusBadge(record), internalBadge(record)], subtitle: record.description },
      can.readEvents && h("a", { class: "button", href: withQuery("#/events", { types: id }) }, "View events"),
      can.manageTypes && !record.builtIn && button("Edit", edit, { id: "edit" })),
    record.status === "retired" && notice("No more events of this type are published, and it can't be added to an endpoint."),
    !record.builtIn && !forCustomer && card("", facts({ Created: time(record.createdAt), Updated: time(record.updatedAt) })),
    example && card("Example", jsonBlock(example), copyButton(example)),
    schema
      ? card("JSON Schema", jsonBlock(schema), copyButton(schema))
      : !(forCustomer && example) && card("", empty("No schema", ["Its data may have any shape.", can.manageTypes && " Choose Edit to add a JSON Schema."])),
  ];
}
