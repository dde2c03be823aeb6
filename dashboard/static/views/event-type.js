// One type of the catalog, with its schema.
import { send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { sourcesIn } from "../lib/json.js";
import { path, withQuery } from "../lib/urls.js";
import { getVersion } from "../lib/versions.js";
import { changeCurrentDialog } from "../ui/changes.js";
import { button, card, copyButton, empty, facts, header, jsonBlock, notice, time } from "../ui/parts.js";
import { definitionOf, statusBadge, typeFields } from "./catalog.js";

/** The schema stays source text, because parsing would round numbers. */
const withSchemaSource = ({ record, source }) => ({ ...record, schema: (record.schema ?? null) === null ? undefined : sourcesIn(source).get("schema") });

export async function eventTypeView({ id, signal, reload }) {
  const route = path`/event-types/${id}`;
  const record = withSchemaSource(await getVersion(route, signal));
  const { schema } = record;
  const edit = () => changeCurrentDialog(route, reload, (version) => {
    const values = withSchemaSource(version);
    return {
      title: `Edit ${id}`, intro: "Events that are already recorded stay as they are.", fields: typeFields, values, action: "Save",
      submit: (_, changes) => send("PUT", route, definitionOf({ ...values, ...changes }), version.ifMatch).then(reload),
    };
  });
  return [
    header({ back: { href: "#/catalog", label: "Catalog" }, title: id, badge: statusBadge(record), subtitle: record.description },
      h("a", { class: "button", href: withQuery("#/events", { types: id }) }, "View events"),
      !record.builtIn && button("Edit", edit, { id: "edit" })),
    record.status === "retired" && notice("This type can't be published or newly subscribed to."),
    !record.builtIn && card("", facts({ Created: time(record.createdAt), Updated: time(record.updatedAt) })),
    schema
      ? card("JSON Schema", jsonBlock(schema), copyButton(schema))
      : card("", empty("No schema", "Any data is accepted. Choose Edit to add a JSON Schema.")),
  ];
}
