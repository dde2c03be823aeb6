// What surrounds the portal's views, in the platform's name and colour, and the page that ends a session.
import { context } from "../lib/context.js";
import { h } from "../lib/dom.js";
import { badge, button, empty } from "../ui/parts.js";
import { sharedLinks, shell } from "../ui/shell.js";
import { paletteOf } from "./palette.js";
import { session } from "./session.js";

export const siteName = () => session.portal?.name ?? "Webhooks";

export function applyBranding({ color, logoUrl }) {
  // The page's policy forbids a style attribute, but not this way of setting one.
  const { style } = document.documentElement;
  style.cssText = "";
  for (const [name, value] of Object.entries(color ? paletteOf(color) : {})) style.setProperty(`--${name}`, value);
  document.querySelector("link[rel=icon]").href = logoUrl ?? "data:,";
}

function brand() {
  const logoUrl = session.portal?.logoUrl;
  return h("div", { class: "brand" }, logoUrl && h("img", { src: logoUrl, alt: "", onerror: ({ target }) => target.remove() }), h("span", {}, siteName()));
}

export function portalLinks() {
  const { can } = context;
  const { subscriptions, events, catalog } = sharedLinks();
  return [can.readSubscriptions && subscriptions, can.readEvents && events, catalog].filter(Boolean);
}

export function portalShell(section, main) {
  const account = [h("small", {}, session.portal.organizationName), !context.can.manageSubscriptions && badge("Read-only")];
  return shell({ brand: brand(), links: portalLinks(), account }, section, main);
}

export function endedPage(error) {
  const page = (...content) => h("main", { class: "sign-in" }, brand(), h("div", { class: "card", role: "alert" }, empty(...content)));
  if (error.status !== 401) return page("This page couldn't be loaded", error.message, button("Try again", () => session.retry()));
  const advice = window === parent ? `Open this page again from ${session.portal?.name ?? "the site that sent you here"}.` : "If it doesn't resume in a moment, reload the page.";
  return page(error.reason === "token_expired" ? "Your session has expired" : "Your session has ended", advice);
}
