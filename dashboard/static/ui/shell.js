// The navigation around every view.
import { context } from "../lib/context.js";
import { h, svg } from "../lib/dom.js";
import { subscriptionsHash } from "../lib/urls.js";
import { button } from "./parts.js";

/** The links to the sections that the dashboard and the portal both have. */
export function sharedLinks() {
  const { words } = context;
  return {
    events: { id: "events", label: "Events", href: "#/events", icon: "M3 12h4l3-8 4 16 3-8h4" },
    subscriptions: { id: "subscriptions", label: words.Subscriptions, href: subscriptionsHash(), icon: "M21 3 3 10l8 3 3 8zM11 13 21 3" },
    catalog: { id: "catalog", label: words.Catalog, href: "#/catalog", icon: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z" },
  };
}

export function shell({ brand, links, account, banner }, section, main) {
  const link = ({ id, label, href, icon }) =>
    h("a", { href, "aria-current": id === section && "page" },
      svg("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: icon })), label);
  return h("div", { class: "shell" },
    h("aside", {},
      button("Skip to content", () => main.focus(), { class: "button skip" }),
      brand,
      h("nav", { "aria-label": "Sections" }, links.filter(Boolean).map(link)),
      h("div", { class: "account" }, account)),
    h("div", { class: "content" }, banner, main));
}
