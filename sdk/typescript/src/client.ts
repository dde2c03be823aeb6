import { Keys, type Me, Organizations, Principals, type StreamToken } from "./access.js";
import { EventTypes } from "./catalog.js";
import { Consumers } from "./consumers.js";
import { Erasures } from "./erasures.js";
import type { AnyEvents } from "./event.js";
import { Events } from "./events.js";
import { Executions } from "./executions.js";
import { type Filters, tokenFilters } from "./filters.js";
import type { CallOptions } from "./options.js";
import { AccessTokens, Portal } from "./portal.js";
import { Subscriptions } from "./subscriptions.js";
import { type ClientOptions, Transport } from "./transport.js";

/** A client of one Eventail server. M maps each of your event types to the type of its data. */
export class Eventail<M = AnyEvents> {
  readonly events: Events<M>;
  readonly executions: Executions<M>;
  readonly consumers: Consumers;
  readonly subscriptions: Subscriptions;
  readonly eventTypes: EventTypes;
  readonly principals: Principals;
  readonly keys: Keys;
  readonly organizations: Organizations;
  readonly accessTokens: AccessTokens;
  readonly portal: Portal;
  readonly erasures: Erasures;
  readonly #transport: Transport;

  constructor(options: ClientOptions = {}) {
    this.#transport = new Transport(options);
    this.events = new Events(this.#transport);
    this.executions = new Executions(this.#transport);
    this.consumers = new Consumers(this.#transport);
    this.subscriptions = new Subscriptions(this.#transport);
    this.eventTypes = new EventTypes(this.#transport);
    this.principals = new Principals(this.#transport);
    this.keys = new Keys(this.#transport);
    this.organizations = new Organizations(this.#transport);
    this.accessTokens = new AccessTokens(this.#transport);
    this.portal = new Portal(this.#transport);
    this.erasures = new Erasures(this.#transport);
  }

  /**
   * A client that makes every request in that organization, with the same key, options and connections. It is cheap to make
   * for each call. The key needs the permission `organizations:act`. A blank or missing id is a TypeError.
   */
  organization(id: string): Eventail<M> {
    return new Eventail({ ...this.#transport.options(), organization: id });
  }

  /** Describes the key's principal. */
  me(options?: CallOptions): Promise<Me> {
    return this.#transport.call("GET", "/v1/me", options);
  }

  /** Mints a token for a page. Its stream sends what this client's key sees, and nothing outside the filters. */
  async createStreamToken({ signal, ...filters }: Filters & CallOptions = {}): Promise<StreamToken> {
    return this.#transport.call("POST", "/v1/streams/token", { signal, body: tokenFilters(filters) });
  }
}
