import type { PutOptions, Tagged } from "./conditions.js";
import type { CallOptions } from "./options.js";
import { type PageQuery, paginate } from "./paging.js";
import { path, Resource } from "./transport.js";

/** A retired type can't be published or newly subscribed to. */
export type TypeStatus = "active" | "deprecated" | "retired";

export type JsonSchema = Record<string, unknown> | boolean;

/** What the catalog says about an event type. */
export interface TypeDefinition {
  description?: string;
  /** The default is "active". */
  status?: TypeStatus;
  /** What data must satisfy, or null for none. */
  schema?: JsonSchema | null;
  /** Data that satisfies the schema, which the portal shows. */
  example?: unknown;
  /** Tenants don't see it listed. */
  internal?: boolean;
}

/** An entry of the catalog. */
export interface EventType extends Required<Omit<TypeDefinition, "example" | "internal">> {
  type: string;
  example?: unknown;
  internal?: boolean;
  /** Only the service sends it. */
  builtIn: boolean;
  createdAt: string;
  updatedAt: string;
}

export class EventTypes extends Resource {
  /** Adds the event type, or replaces its whole definition. */
  put(type: string, definition: TypeDefinition = {}, options?: PutOptions): Promise<Tagged<EventType>> {
    return this.transport.call("PUT", path`/v1/event-types/${type}`, { ...options, body: definition });
  }

  /** Yields the catalog, built-in types included, in the order of the names. */
  list(query?: PageQuery): AsyncIterable<EventType> {
    return paginate(this.transport, "/v1/event-types", "eventTypes", query);
  }

  get(type: string, options?: CallOptions): Promise<Tagged<EventType>> {
    return this.transport.call("GET", path`/v1/event-types/${type}`, options);
  }
}
