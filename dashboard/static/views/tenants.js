// The platform's tenants, a page at a time.
import { get } from "../lib/api.js";
import { context } from "../lib/context.js";
import { h } from "../lib/dom.js";
import { withoutNulls } from "../lib/json.js";
import { go, path, withQuery } from "../lib/urls.js";
import { putNew } from "../lib/versions.js";
import { formDialog } from "../ui/dialog.js";
import { badge, button, card, empty, failure, header, nextPage, primary, table, time } from "../ui/parts.js";

const hash = "#/tenants";
const pageSize = 50;

export const isPlatform = ({ id }) => id === "default";

/** The address of a view inside a tenant. */
export const inside = ({ id }, view) => withQuery("./", { tenant: id }) + view;

export const nameField = { name: "name", label: "Name", placeholder: "Acme", help: "Shown here, and to the tenant in its portal." };

const columns = [
  { label: "Tenant", class: "wrap", cell: ({ id, name }) => [h("a", { href: path`#/tenants/${id}` }, id), h("small", {}, name)] },
  { label: "Created", class: "wide when muted", cell: ({ createdAt }) => time(createdAt) },
  { label: "Action", class: "action", cell: entrance },
];

function entrance(tenant) {
  if (isPlatform(tenant)) return badge("Platform");
  return context.can.enterTenants && h("a", { class: "button", href: inside(tenant, "#/events"), "aria-label": `Open ${tenant.id}` }, "Open");
}

export async function tenantsView({ query, signal, reload }) {
  return [
    header({ title: "Tenants", subtitle: "Each has a log, subscriptions and limits of its own." },
      h("a", { class: "button", href: "#/portal" }, "Portal settings"),
      context.can.manageTenants && button("New tenant", createTenant, primary)),
    searchForm(query),
    card("", await list(query, signal).catch((error) => failure(error, reload))),
  ];
}

function searchForm({ prefix }) {
  const input = h("input", { id: "prefix", type: "search", value: prefix, maxlength: 128, "aria-label": "Id begins with", placeholder: "Id begins with…", autocapitalize: "off" });
  function onsubmit(event) {
    event.preventDefault();
    go(withQuery(hash, { prefix: input.value.trim() }));
  }
  return h("form", { class: "toolbar", role: "search", onsubmit }, input, h("button", { id: "search", class: "button" }, "Search"));
}

async function list(query, signal) {
  const { organizations, next_cursor } = await get("/organizations", { prefix: query.prefix, cursor: query.cursor, limit: pageSize }, signal);
  return [
    organizations.length ? table(columns, organizations) : empty("No tenants match", "The search is for the start of an id, and is case-sensitive."),
    nextPage(hash, query, next_cursor),
  ];
}

const createTenant = () =>
  formDialog({
    title: "New tenant",
    fields: [{ name: "id", label: "Id", required: true, placeholder: "acme", help: "Your own id for this customer. It can't be changed." }, nameField],
    action: "Create",
    async submit({ id, name }) {
      if (!id) throw new Error("Give the tenant an id.");
      await putNew(path`/organizations/${id}`, withoutNulls({ name }), `${id} already exists. Choose another id.`);
      go(path`#/tenants/${id}`);
    },
  });
