import { h } from "../lib/dom.js";
import { session } from "../lib/session.js";
import { brand } from "../ui/dashboard-shell.js";
import { form } from "../ui/dialog.js";
import { code, primary } from "../ui/parts.js";

export function signInView() {
  const key = h("input", { id: "key", type: "password", required: true, autocomplete: "off" });
  const field = h("div", { class: "field" },
    h("label", { for: "key" }, "API key"), key,
    h("small", {}, "A new server prints its first key, and keeps it in ", code("admin.key"), " in its data folder."));
  return h("main", { class: "sign-in" },
    brand(),
    h("div", { class: "card" },
      h("h1", {}, "Sign in"),
      h("p", {}, "Your key is kept in this tab until you close it."),
      form(() => session.start(key.value.trim()), field, h("button", primary, "Sign in"), { message: session.notice }).element));
}
