/** All that differs between the dashboard and the portal, which share their views. Each one's entry script fills it in. */
export const context = {
  /** Has the `key` and the `tenant` of each request, and is told when that key is `refused(error)`. */
  session: undefined,
  /** One of the tables in words.js. */
  words: {},
  /** What to offer, such as `manageSubscriptions`. The server decides what is allowed. */
  can: {},
  /** Leaves out what only the platform's own staff would understand: owners, commands and the service's own types. */
  forCustomer: false,
  /** Only in the dashboard: the answers of /me and /organization. */
  me: undefined,
  organization: undefined,
};
