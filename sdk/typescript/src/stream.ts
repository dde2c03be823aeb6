import { ApiError, ConnectionError, EventailError } from "./errors.js";
import type { EventOf } from "./event.js";
import { parseJson } from "./json.js";
import { Attempt, isTransient, pauseMs, sleep } from "./retry.js";
import { type Frame, FrameParser } from "./sse.js";
import type { Transport } from "./transport.js";

export interface StreamOptions {
  /** Replay from after this cursor or event id. */
  cursor?: string | null;
  /** Aborting it ends the loop, without an error. */
  signal?: AbortSignal;
  /** Reconnect after this long without a byte. The default, 40,000, is two missed heartbeats. */
  idleTimeoutMs?: number;
  /** Called each time a connection opens. No event recorded from then on is missed. */
  onOpen?: () => void;
  /** Called with the cause before each wait to reconnect. Throw from it to give up. */
  onRetry?: (cause: Error) => void;
}

const eventStream = "text/event-stream";
/** Keeps the clients that one server has lost from all coming back together. */
const reconnectJitterMs = 1000;

/**
 * A frame's event, or undefined for a control frame. A name doesn't tell them apart, since the service's own events
 * are called eventail.* too and a later server may add control frames. An event's data repeats the frame's id.
 */
function eventIn<M>(frame: Frame): EventOf<M> | undefined {
  if (!frame.id || !frame.data.startsWith("{")) return undefined;
  const event = parseJson(frame.data) as EventOf<M>;
  return event.id === frame.id ? event : undefined;
}

/**
 * Events as they are recorded, in order and once each. It connects when the loop starts. Once it
 * has opened, it reconnects for as long as it takes; only a refusal, such as a 401, ends it.
 */
export class EventStream<M> implements AsyncIterable<EventOf<M>> {
  /** The position after the last event handed out, or a later one that the server has reported at a heartbeat. */
  cursor: string | undefined;
  readonly #transport: Transport;
  readonly #route: string;
  readonly #query: object;
  readonly #options: StreamOptions;

  constructor(transport: Transport, route: string, options: StreamOptions) {
    const { cursor, signal, idleTimeoutMs, onOpen, onRetry, ...query } = options;
    this.cursor = cursor || undefined;
    this.#transport = transport;
    this.#route = route;
    this.#query = query;
    this.#options = { signal, idleTimeoutMs, onOpen, onRetry };
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<EventOf<M>, void> {
    try {
      yield* this.#follow();
    } catch (error) {
      const { signal } = this.#options;
      if (!signal?.aborted || error !== signal.reason) throw error;
    }
  }

  async *#follow(): AsyncGenerator<EventOf<M>, void> {
    const { signal, onOpen, onRetry } = this.#options;
    // A stream that has never opened gives up like any call, so that a wrong URL is an error and not a hang.
    let maxRetries = this.#transport.maxRetries;
    let jitterMs = 0;
    for (let failures = 0; ; failures++) {
      let askedMs = 0;
      try {
        for await (const frame of this.#frames()) {
          signal?.throwIfAborted();
          if (frame.event === "stream-overflow" || frame.event === "server-shutdown") {
            askedMs = frame.retryMs ?? 0;
            throw new ConnectionError(`the stream ended with ${frame.event}`);
          }
          const event = eventIn<M>(frame);
          this.cursor = frame.id || this.cursor;
          if (frame.event === "stream-open") {
            failures = 0;
            maxRetries = Infinity;
            jitterMs = reconnectJitterMs;
            onOpen?.();
          }
          if (event) yield event;
        }
      } catch (error) {
        if (!isTransient(error) || failures >= maxRetries) throw error;
        onRetry?.(error as Error);
        await sleep(Math.max(pauseMs(failures, error), askedMs) + Math.random() * jitterMs, signal);
      }
    }
  }

  /** One connection's frames. Only waiting on the server counts as silence, not the time that the loop's body takes. */
  async *#frames(): AsyncGenerator<Frame, never> {
    const attempt = new Attempt(this.#options.idleTimeoutMs ?? 40_000, this.#options.signal);
    try {
      const reader = (await this.#open(attempt)).getReader();
      const parser = new FrameParser();
      for (;;) {
        const { done, value } = await attempt.within(() => reader.read());
        if (done) throw new ConnectionError("the stream was closed");
        yield* parser.push(value);
      }
    } finally {
      attempt.end();
    }
  }

  /** Asks for checkpoints, and does without them on a server that is too old to know the key. */
  async #open(attempt: Attempt): Promise<ReadableStream<Uint8Array>> {
    try {
      return await this.#connect(attempt, { checkpoints: true, ...this.#query });
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 400 && error.message.includes("checkpoints"))) throw error;
      return this.#connect(attempt, this.#query);
    }
  }

  async #connect(attempt: Attempt, query: object): Promise<ReadableStream<Uint8Array>> {
    const { signal } = attempt;
    const { streamToken } = this.#transport;
    const token = streamToken && (await attempt.within(() => streamToken(signal)));
    const headers = streamToken ? new Headers() : this.#transport.authorization();
    headers.set("Accept", eventStream);
    // In the query, the last id spares a browser the preflight that a header would cost.
    const url = this.#transport.url(this.#route, { ...query, lastEventId: this.cursor, token });
    const response = await attempt.within(() => this.#transport.send(url, { headers, signal }));
    if (!response.body || !response.headers.get("Content-Type")?.startsWith(eventStream)) {
      throw new EventailError(`the answer is not an event stream; is ${url.origin} an Eventail server?`);
    }
    return response.body;
  }
}
