// Signs the user in, and shows the view that the URL's hash names.
import { get, session } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { closeDialogs } from "./ui/dialog.js";
import { empty, failure, loading } from "./ui/parts.js";
import { shell } from "./ui/shell.js";
import { accessView } from "./views/access.js";
import { catalogView } from "./views/catalog.js";
import { consumersView } from "./views/consumers.js";
import { eventTypeView } from "./views/event-type.js";
import { eventView } from "./views/event.js";
import { eventsView } from "./views/events.js";
import { executionView } from "./views/execution.js";
import { principalView } from "./views/principal.js";
import { signInView } from "./views/sign-in.js";
import { subscriptionView } from "./views/subscription.js";
import { subscriptionsView } from "./views/subscriptions.js";

// A view takes {id, query, me, signal, reload} and resolves to its content. The signal aborts when the user leaves it.
const routes = [
  { pattern: /^(?:\/|\/events)?$/, section: "events", view: eventsView },
  { pattern: /^\/events\/(.+)$/, section: "events", view: eventView },
  { pattern: /^\/executions\/(.+)$/, section: "events", view: executionView },
  { pattern: /^\/subscriptions$/, section: "subscriptions", view: subscriptionsView },
  { pattern: /^\/subscriptions\/(.+)$/, section: "subscriptions", view: subscriptionView },
  { pattern: /^\/consumers$/, section: "consumers", view: consumersView },
  { pattern: /^\/catalog$/, section: "catalog", view: catalogView },
  { pattern: /^\/catalog\/(.+)$/, section: "catalog", view: eventTypeView },
  { pattern: /^\/access$/, section: "access", view: accessView },
  { pattern: /^\/access\/(.+)$/, section: "access", view: principalView },
  { pattern: /(?:)/, view: () => empty("No such page", "Check the address.", h("a", { href: "#/events" }, "Go to events")) },
];

const app = document.getElementById("app");
let visit = new AbortController();
let me;

async function render() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const focusedId = document.activeElement?.id;
  if (!session.key) {
    me = undefined;
    closeDialogs();
    document.title = "Sign in · Eventail";
    fill(app, signInView());
    app.querySelector("input").focus();
    return;
  }

  const [, path, search] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const { pattern, section, view } = routes.find((route) => route.pattern.test(path));
  const main = h("main", { id: "main", tabindex: -1 }, loading());
  fill(app, shell(section, me, main));
  let content;
  try {
    if (!me) {
      me = await get("/me", {}, signal);
      fill(app, shell(section, me, main));
    }
    const id = decodeURIComponent(path.match(pattern)[1] ?? "");
    content = await view({ id, query: Object.fromEntries(new URLSearchParams(search)), me, signal, reload: render });
  } catch (error) {
    content = failure(error, render);
  }
  if (signal.aborted) return;
  fill(main, content);
  document.title = `${main.querySelector("h1, h2").textContent} · Eventail`;
  (document.getElementById(focusedId) ?? main).focus({ preventScroll: true });
}

addEventListener("hashchange", () => {
  closeDialogs();
  render();
});
session.onChange = render;
render();
