// The dashboard's key, which lasts as long as the tab.
import { request } from "./api.js";
import { pathPrefix } from "./urls.js";

// Servers under two prefixes of one origin share its storage, and one's key must not be sent to the other.
const storageName = `eventail.key${pathPrefix}`;

export const session = {
  /** It is in the URL's query, so it can't change under a form or a stream: another tenant is another page. */
  tenant: new URLSearchParams(location.search).get("tenant"),
  notice: "",
  onChange() {},
  get key() {
    return sessionStorage.getItem(storageName);
  },
  async start(key) {
    if (!/^[ -~]+$/.test(key)) throw new Error("That is not an API key. Check what was pasted.");
    await request("/me", { key, tenant: null });
    sessionStorage.setItem(storageName, key);
    this.onChange();
  },
  end(notice = "") {
    sessionStorage.removeItem(storageName);
    this.notice = notice;
    this.onChange();
  },
  refused({ reason }) {
    this.end(`Your key ${reason === "key_expired" ? "has expired" : "is no longer valid"}. Sign in with another.`);
  },
};
