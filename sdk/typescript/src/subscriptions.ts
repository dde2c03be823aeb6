import type { ChangeOptions, Tagged } from "./conditions.js";
import type { OneOrMany } from "./event.js";
import { type IdempotencyOptions, once } from "./idempotency.js";
import type { CallOptions } from "./options.js";
import { type PageQuery, paginate } from "./paging.js";
import { refuseNullish } from "./required.js";
import { path, Resource } from "./transport.js";

export interface SubscriptionSettings {
  /** Types and patterns. */
  events: readonly string[];
  /** With no URL and no secret, the subscription is a saved selection for the feed. */
  url?: string;
  secret?: string;
  active?: boolean;
  description?: string;
  namespacePrefix?: string;
  workflows?: readonly string[];
  /** Requests a second, at most. Null clears it. */
  rateLimit?: number | null;
  /** A CEL expression over the event, such as `data.amount > 100`. Null clears it. */
  filter?: string | null;
  /** Sent with each request. A change replaces them all, and null clears them. */
  headers?: Readonly<Record<string, string>> | null;
  /** One request at a time, in recorded order. */
  ordered?: boolean;
  /** With `ordered`: each request is a batch of up to this many events, for `verifyBatch`. Null clears it. */
  maxBatch?: number | null;
}

export interface NewSubscription extends SubscriptionSettings {
  /** Its owner. The default is the key's own principal, or through `organization` the tenant's admin. */
  principalId?: string;
}

export interface Subscription extends Omit<SubscriptionSettings, "secret" | "headers"> {
  id: string;
  active: boolean;
  rateLimit?: number;
  filter?: string;
  /** Their values are never shown. */
  headerNames?: string[];
  maxBatch?: number;
  disabledReason?: "gone" | "failing" | "retries_exhausted" | "principal_deleted";
  principalId: string;
  createdAt: string;
  updatedAt: string;
  /** Only in the answer to `create` and `update`. */
  warnings?: string[];
}

export interface SecretRotation {
  secret: string;
  /** How long the old secret also signs. */
  overlapSeconds?: number;
}

export interface Delivery {
  eventId: string;
  eventType: string;
  subscriptionId: string;
  status: "pending" | "succeeded" | "failed";
  failureReason?: "retries_exhausted" | "subscription_inactive" | "not_permitted" | "event_expired" | "event_erased";
  attempts: number;
  nextAttemptAt: string | null;
  lastAttempt?: DeliveryAttempt;
  history: DeliveryAttempt[];
}

export interface DeliveryAttempt {
  at: string;
  statusCode?: number;
  latencyMs: number;
  error?: string;
  response: string;
}

/** What is about to be sent. */
export interface Queued {
  eventId: string;
  subscriptionId: string;
}

export class Subscriptions extends Resource {
  async create(settings: NewSubscription, options?: IdempotencyOptions): Promise<Tagged<Subscription>> {
    refuseNullish(settings, "principalId");
    return this.transport.call("POST", "/v1/subscriptions", { ...once(options), body: settings });
  }

  list(query?: PageQuery): AsyncIterable<Subscription> {
    return paginate(this.transport, "/v1/subscriptions", "subscriptions", query);
  }

  get(id: string, options?: CallOptions): Promise<Tagged<Subscription>> {
    return this.transport.call("GET", path`/v1/subscriptions/${id}`, options);
  }

  /** Changes only the fields given. */
  update(id: string, changes: Partial<SubscriptionSettings>, options?: ChangeOptions): Promise<Tagged<Subscription>> {
    return this.transport.call("PATCH", path`/v1/subscriptions/${id}`, { ...options, body: changes });
  }

  /** Stops its deliveries, and keeps the record and its history. */
  disable(id: string, options?: ChangeOptions): Promise<void> {
    return this.transport.call("DELETE", path`/v1/subscriptions/${id}`, options);
  }

  /** Forgets it and its history for good, and frees its place. */
  purge(id: string, options?: ChangeOptions): Promise<void> {
    return this.transport.call("DELETE", path`/v1/subscriptions/${id}`, { ...options, query: { purge: true } });
  }

  rotateSecret(id: string, rotation: SecretRotation, options?: ChangeOptions & IdempotencyOptions): Promise<Tagged<Subscription>> {
    return this.transport.call("POST", path`/v1/subscriptions/${id}/secret`, { ...once(options), body: rotation });
  }

  /** Newest first. */
  deliveries(id: string, query?: PageQuery & { status?: OneOrMany<Delivery["status"]> }): AsyncIterable<Delivery> {
    return paginate(this.transport, path`/v1/subscriptions/${id}/deliveries`, "deliveries", query);
  }

  redeliver(id: string, eventId: string, options?: IdempotencyOptions): Promise<Queued> {
    return this.transport.call("POST", path`/v1/subscriptions/${id}/redeliver/${eventId}`, once(options));
  }

  /** Sends `webhook.test` to this endpoint only. */
  test(id: string, options?: IdempotencyOptions): Promise<Queued> {
    return this.transport.call("POST", path`/v1/subscriptions/${id}/test`, once(options));
  }

  /** Sends every matching event since then that has no successful delivery. */
  recover(id: string, since: Date | string, options?: IdempotencyOptions): Promise<{ subscriptionId: string; since: string }> {
    return this.transport.call("POST", path`/v1/subscriptions/${id}/recover`, { ...once(options), body: { since } });
  }
}
