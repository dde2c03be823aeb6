// Renders /openapi.json. The page's policy allows no markup from text, so it is all built as nodes.
import { baseURL } from "../lib/urls.js";

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(Boolean));
  return node;
}

/** The descriptions use one piece of Markdown: code between backticks. */
const prose = (text = "") => text.split("`").map((part, i) => (i % 2 ? element("code", {}, part) : part));

const nameOf = (reference) => reference.split("/").at(-1);

function typeOf(schema = {}) {
  if (schema.$ref) return [element("a", { href: `#schema-${nameOf(schema.$ref)}` }, nameOf(schema.$ref))];
  if (schema.oneOf) return schema.oneOf.flatMap((option, i) => [i > 0 && " or ", ...typeOf(option)]);
  if (schema.items) return ["array of ", ...typeOf(schema.items)];
  if (schema.enum) return [schema.enum.join(" | ")];
  return [[schema.type ?? "any JSON"].flat().join(" or ").replace("string", schema.format ?? "string")];
}

function fields(title, rows) {
  if (rows.length === 0) return [];
  const row = ({ name, note, schema, description }) =>
    element(
      "div",
      { class: "field" },
      element("dt", {}, element("code", {}, name), note && element("small", {}, note)),
      element("dd", {}, element("span", { class: "type" }, typeOf(schema)), element("p", {}, prose(description))),
    );
  return [title && element("h4", {}, title), element("dl", {}, rows.map(row))];
}

const properties = ({ properties = {}, required = [] }) =>
  Object.entries(properties).map(([name, schema]) => ({
    name,
    note: required.includes(name) && "required",
    schema,
    description: schema.description,
  }));

const parameters = (operation) =>
  (operation.parameters ?? []).map((parameter) => ({ ...parameter, note: parameter.in }));

const responses = (operation) =>
  Object.entries(operation.responses).flatMap(([status, { description, content = { "": { schema: { type: "no body" } } } }]) =>
    Object.entries(content).map(([note, { schema = { type: "text" } }]) => ({
      name: status,
      note,
      schema,
      description: schema.description ?? description,
    })),
  );

function operationSection({ method, path, operation }, schemas) {
  const body = operation.requestBody?.content["application/json"].schema;
  const bodyFields = body?.$ref ? properties(schemas[nameOf(body.$ref)]) : body ? [{ name: "body", schema: body }] : [];
  return element(
    "section",
    { id: operation.operationId, class: "operation" },
    element("h3", {}, operation.summary),
    element("p", { class: "route" }, element("b", { class: method }, method.toUpperCase()), element("code", {}, path)),
    element("p", {}, prose(operation.description)),
    fields("Parameters", parameters(operation)),
    fields("Body", bodyFields),
    fields("Answers", responses(operation)),
  );
}

function render({ paths, webhooks, tags, components: { schemas } }) {
  const operations = [...Object.entries(paths), ...Object.values(webhooks).map((item) => ["your URL", item])].flatMap(([path, item]) =>
    Object.entries(item).map(([method, operation]) => ({ method, path, operation })),
  );
  const [nav, main] = [document.querySelector("nav"), document.querySelector("main")];
  for (const { name } of tags) {
    const tagged = operations.filter(({ operation }) => operation.tags.includes(name));
    nav.append(element("h2", {}, name), ...tagged.map(({ operation }) => element("a", { href: `#${operation.operationId}` }, operation.summary)));
    main.append(element("h2", {}, name), ...tagged.map((entry) => operationSection(entry, schemas)));
  }
  main.append(element("h2", {}, "Schemas"));
  for (const [name, schema] of Object.entries(schemas)) {
    main.append(element("section", { id: `schema-${name}` }, element("h3", {}, name), fields("", properties(schema))));
  }
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
}

document.getElementById("base-url").textContent = baseURL;
try {
  render(await (await fetch(`${baseURL}/openapi.json`)).json());
} catch (error) {
  document.querySelector("main").append(element("p", { role: "alert" }, `The reference did not load: ${error.message}. Reload the page.`));
}
