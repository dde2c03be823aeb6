import { type IdempotencyOptions, once } from "./idempotency.js";
import type { CallOptions } from "./options.js";
import { sleep } from "./retry.js";
import { path, Resource } from "./transport.js";

/** 1 to 1,000 events, or those already recorded under a prefix. */
export type NewErasure = { eventIds: readonly string[]; namespacePrefix?: never } | { namespacePrefix: string; eventIds?: never };

/** The removal, in the background, of some events' data or of a whole organization. */
export interface Erasure {
  id: string;
  status: "running" | "done";
  /** How many it has found so far. */
  events: number;
  namespacePrefix?: string;
  /** The one that was deleted. */
  organization?: string;
  createdAt: string;
  doneAt?: string;
}

/** Even a small erasure takes about half a minute. */
const pollMs = 2000;

export class Erasures extends Resource {
  /** Starts to remove events' data for good. It passes over those that the key may not see. */
  create(erasure: NewErasure, options?: IdempotencyOptions): Promise<Erasure> {
    return this.transport.call("POST", "/v1/erasures", { ...once(options), body: erasure });
  }

  get(id: string, options?: CallOptions): Promise<Erasure> {
    return this.transport.call("GET", path`/v1/erasures/${id}`, options);
  }

  /** Resolves once the erasure is done. Aborting the `signal` rejects, and the erasure goes on. */
  async wait(id: string, options?: CallOptions): Promise<Erasure> {
    for (;;) {
      const erasure = await this.get(id, options);
      if (erasure.status === "done") return erasure;
      await sleep(pollMs, options?.signal);
    }
  }
}
