/** The permissions that `*` includes, but for workflows:NAME. */
export const usualPermissions = [
  "events:read", "events:publish", "workflows:*", "subscriptions:read", "subscriptions:manage", "event-types:manage", "principals:manage",
];

/** These must be granted by name. */
export const specialPermissions = ["events:erase", "organizations:act", "organizations:manage"];

/** What the dashboard offers a key, given the answers of /me and /organization. */
export function abilitiesOf(me, organization) {
  const has = (permission) => me.permissions.includes(permission) || (me.permissions.includes("*") && usualPermissions.includes(permission));
  const atPlatform = me.organization === "default" && !me.namespace && !me.namespacePrefix;
  return {
    readEvents: true, // The feed answers any key, if only with notices about its subscriptions.
    readSubscriptions: has("subscriptions:read") || has("subscriptions:manage"),
    manageSubscriptions: has("subscriptions:manage"),
    manageTypes: has("event-types:manage") && !organization.usesPlatformCatalog,
    managePrincipals: has("principals:manage"),
    erase: has("events:erase"),
    listTenants: atPlatform && (has("organizations:act") || has("organizations:manage")),
    enterTenants: atPlatform && has("organizations:act"),
    manageTenants: atPlatform && has("organizations:manage"),
  };
}
