// The principals that this key manages.
import { getAll } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { scopeOf } from "../lib/format.js";
import { withoutNulls } from "../lib/json.js";
import { specialPermissions, usualPermissions } from "../lib/permissions.js";
import { go, path } from "../lib/urls.js";
import { putNew } from "../lib/versions.js";
import { formDialog } from "../ui/dialog.js";
import { button, card, chips, header, primary, table, time } from "../ui/parts.js";

export const grantFields = [
  {
    name: "permissions", label: "Permissions", kind: "list", placeholder: "events:read, workflows:*",
    help: `Separated by commas: ${usualPermissions.join(", ")}, workflows:NAME, or * for all of those. It leaves out ${specialPermissions.join(", ")}.`,
  },
  { name: "namespacePrefix", label: "Namespace prefix", narrows: true, placeholder: "Every namespace", help: "End it with your separator, as in acme/prod/." },
  { name: "namespace", label: "Exact namespace", narrows: true, help: "In place of a prefix." },
];

export const grantOf = (values) => withoutNulls(Object.fromEntries(grantFields.map(({ name }) => [name, values[name]])));

const columns = [
  { label: "Principal", cell: ({ id }) => h("a", { href: path`#/access/${id}` }, id) },
  { label: "Permissions", class: "broad", cell: ({ permissions }) => chips(permissions) },
  { label: "Scope", class: "wide muted", cell: scopeOf },
  { label: "Created", class: "wide when muted", cell: ({ createdAt }) => time(createdAt) },
];

export async function accessView({ signal }) {
  return [
    header({ title: "Access", subtitle: "Principals hold permissions, a scope and API keys." }, button("New principal", createPrincipal, primary)),
    card("", table(columns, await getAll("/principals", "principals", signal))),
  ];
}

const createPrincipal = () =>
  formDialog({
    title: "New principal",
    fields: [{ name: "id", label: "Name", required: true, placeholder: "billing-service" }, ...grantFields],
    action: "Create",
    async submit({ id, ...grant }) {
      if (!id) throw new Error("Give the principal a name.");
      await putNew(path`/principals/${id}`, grantOf(grant), `${id} already exists. Choose another name.`);
      go(path`#/access/${id}`);
    },
  });
