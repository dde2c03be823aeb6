import { ApiError, ConnectionError } from "./errors.js";

const firstWaitMs = 250;
const longestBackoffMs = 10_000;
/** setTimeout fires at once if it is given more. */
const longestTimerMs = 2 ** 31 - 1;

export function hadNoEffect(error: unknown): boolean {
  return error instanceof ApiError && error.status === 429;
}

export function isTransient(error: unknown): boolean {
  return hadNoEffect(error) || error instanceof ConnectionError || (error instanceof ApiError && error.status >= 500);
}

/** Waits before a retry. */
export function backOff(earlierFailures: number, error: unknown, signal?: AbortSignal): Promise<void> {
  return sleep(pauseMs(earlierFailures, error), signal);
}

/** Twice as long after each earlier failure, with jitter, and never less than Retry-After. */
export function pauseMs(earlierFailures: number, error: unknown): number {
  const backoff = Math.min(firstWaitMs * 2 ** earlierFailures, longestBackoffMs) * (0.5 + Math.random() / 2);
  const asked = error instanceof ApiError ? (error.retryAfterMs ?? 0) : 0;
  return Math.max(backoff, asked);
}

export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  const wait = new Attempt(ms, signal);
  await wait.within(() => new Promise(() => {})).catch(() => {});
  wait.end();
  signal?.throwIfAborted();
}

/** One try at a request. It is aborted by the caller's signal, by a step that takes too long, or by its end. */
export class Attempt {
  readonly #controller = new AbortController();
  readonly signal = this.#controller.signal;
  readonly #timeoutMs: number;
  readonly #caller: AbortSignal | undefined;

  constructor(timeoutMs: number, caller?: AbortSignal) {
    caller?.throwIfAborted();
    caller?.addEventListener("abort", this.end);
    this.#timeoutMs = Math.min(timeoutMs, longestTimerMs);
    this.#caller = caller;
  }

  readonly end = (): void => {
    this.#caller?.removeEventListener("abort", this.end);
    this.#controller.abort();
  };

  /** Runs a step under the timeout. Its failure becomes a ConnectionError, unless it is the SDK's own or the caller aborted. */
  async within<T>(step: () => Promise<T>): Promise<T> {
    const timer = setTimeout(() => this.#controller.abort(new Error(`silent for ${this.#timeoutMs} ms`)), this.#timeoutMs);
    let onAbort = () => {};
    try {
      this.signal.throwIfAborted();
      return await new Promise<T>((resolve, reject) => {
        onAbort = () => reject(this.signal.reason as Error);
        this.signal.addEventListener("abort", onAbort);
        Promise.resolve(step()).then(resolve, reject);
      });
    } catch (cause) {
      this.#caller?.throwIfAborted();
      throw cause instanceof ApiError ? cause : new ConnectionError(`can't reach Eventail: ${describe(cause)}`, { cause });
    } finally {
      clearTimeout(timer);
      this.signal.removeEventListener("abort", onAbort);
    }
  }
}

// Node's fetch says only "fetch failed", and keeps the reason in the cause.
function describe(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return (error.cause instanceof Error && error.cause.message) || error.message;
}
