import type { CallOptions } from "./options.js";
import type { Transport } from "./transport.js";

export interface PageQuery extends CallOptions {
  cursor?: string;
  /** The size of each page that is fetched. */
  limit?: number;
}

/** A page of a list, as the API gives it. */
export type Page<Name extends string, Item> = Record<Name, Item[]> & { next_cursor: string | null };

/** Yields every item of a list, fetching one page at a time. */
export async function* paginate<Name extends string, Item>(
  transport: Transport,
  route: string,
  name: Name,
  { signal, ...query }: PageQuery = {},
): AsyncGenerator<Item, void> {
  do {
    const page = await transport.call<Page<Name, Item>>("GET", route, { query, signal });
    yield* page[name];
    query.cursor = page.next_cursor ?? undefined;
  } while (query.cursor);
}
