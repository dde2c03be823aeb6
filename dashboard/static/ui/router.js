// Shows the view that the URL's hash names.
import { fill, h } from "../lib/dom.js";
import { empty, failure, loading } from "./parts.js";

const noSuchPage = { pattern: /(?:)/, view: () => empty("No such page", "Check the address.", h("a", { href: "#/" }, "Go to the start")) };

/**
 * A route is {pattern, section, view}. Its view takes {id, query, signal, reload}, and resolves to its content.
 * The signal aborts when the user leaves it. `prepare(signal)` runs before each view, and `layout(section, main)` surrounds it.
 * `home()` gives the hash that stands in for an empty one.
 */
export function router({ routes, home, prepare, layout, siteName, reload }) {
  const app = document.getElementById("app");
  let visit = new AbortController();

  function leave() {
    visit.abort();
    visit = new AbortController();
    return visit.signal;
  }

  function setTitle() {
    document.title = `${app.querySelector("main :is(h1, h2)").textContent} · ${siteName()}`;
  }

  async function showRoute() {
    const signal = leave();
    const focusedId = document.activeElement?.id;
    const [, given, search] = location.hash.match(/^#?([^?]*)\??(.*)$/);
    const path = given === "" || given === "/" ? home().slice(1) : given;
    const { pattern, section, view } = routes.find((route) => route.pattern.test(path)) ?? noSuchPage;
    const main = h("main", { id: "main", tabindex: -1 }, loading());
    fill(app, layout(section, main));
    let content;
    try {
      if (prepare) {
        await prepare(signal);
        signal.throwIfAborted();
        fill(app, layout(section, main));
      }
      const id = decodeURIComponent(path.match(pattern)[1] ?? "");
      content = await view({ id, query: Object.fromEntries(new URLSearchParams(search)), signal, reload });
    } catch (error) {
      content = failure(error, reload);
    }
    if (signal.aborted) return;
    fill(main, content);
    setTitle();
    // A frame must not take the focus from the page around it.
    if (window === parent || document.hasFocus()) (document.getElementById(focusedId) ?? main).focus({ preventScroll: true });
  }

  /** Shows a page that has a <main> in place of any view. */
  function showPage(page) {
    leave();
    fill(app, page);
    setTitle();
  }

  return { showRoute, showPage };
}
