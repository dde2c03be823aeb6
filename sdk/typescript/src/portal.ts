import type { ChangeOptions, Tagged } from "./conditions.js";
import type { CallOptions } from "./options.js";
import { refuseNullish } from "./required.js";
import { path, Resource } from "./transport.js";

export interface AccessTokenOptions extends CallOptions {
  /** Whose events and subscriptions it reaches. The default is the key's own principal, or through `organization` the tenant's admin. */
  principalId?: string;
  /** In seconds, up to 604,800. The default is 3,600. */
  expiresIn?: number;
  /** It sees the principal's subscriptions, and can't change them. */
  readOnly?: boolean;
}

/** A short-lived key, which is shown this once. */
export interface AccessToken {
  id: string;
  /** Works as a client's `apiKey`. */
  token: string;
  /** Opens the portal, signed in. It holds the token, so it is as secret. */
  portalUrl: string;
  expiresAt: string;
  principalId: string;
  readOnly: boolean;
}

/** The platform's, for every organization. */
export interface PortalSettings {
  name?: string;
  /** Begins with `https://` or `data:image/`. */
  logoUrl?: string;
  /** `#rrggbb` */
  color?: string;
  /** The origins whose pages may show the portal in an iframe. */
  frameOrigins?: readonly string[];
  /** Begins each `portalUrl`, in place of the request's own host. */
  baseUrl?: string;
}

/** What the portal shows to one key or token. */
export interface PortalView extends Omit<PortalSettings, "baseUrl"> {
  organization: string;
  organizationName?: string;
  /** A token's. */
  expiresAt?: string;
  readsEvents: boolean;
  readsSubscriptions: boolean;
  managesSubscriptions: boolean;
  frameOrigins: string[];
}

export class AccessTokens extends Resource {
  /** Mints a token. It also ends when this client's key does. */
  async create({ signal, ...settings }: AccessTokenOptions = {}): Promise<AccessToken> {
    refuseNullish(settings, "principalId");
    return this.transport.call("POST", "/v1/access-tokens", { signal, body: settings });
  }

  /** Ends one token, and closes its streams. */
  revoke(id: string, options?: CallOptions): Promise<void> {
    return this.transport.call("DELETE", path`/v1/access-tokens/${id}`, options);
  }

  /** Ends every token of the organization that the key may end. */
  revokeAll(options?: CallOptions): Promise<void> {
    return this.transport.call("DELETE", "/v1/access-tokens", options);
  }
}

export class Portal extends Resource {
  /** Describes the portal for this client's key. An access token may call it, unlike `me`. */
  get(options?: CallOptions): Promise<PortalView> {
    return this.transport.call("GET", "/v1/portal", options);
  }

  getSettings(options?: CallOptions): Promise<Tagged<PortalSettings>> {
    return this.transport.call("GET", "/v1/portal/settings", options);
  }

  /** Replaces them all. */
  putSettings(settings: PortalSettings, options?: ChangeOptions): Promise<Tagged<PortalSettings>> {
    return this.transport.call("PUT", "/v1/portal/settings", { ...options, body: settings });
  }
}
