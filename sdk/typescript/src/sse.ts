import { EventailError } from "./errors.js";

export interface Frame {
  id?: string;
  event?: string;
  data: string;
  /** How long the server asks a client to wait before it connects again. */
  retryMs?: number;
}

/** Several times the largest event, whose data is at most 256 KiB. */
const maxFrameLength = 2 ** 21;

/** Splits a Server-Sent Events body into frames (HTML standard, section 9.2.6), wherever its chunks end. */
export class FrameParser {
  readonly #decoder = new TextDecoder();
  #partialLine = "";
  #endedInCR = false;
  #frame: Partial<Frame> = {};

  *push(chunk: Uint8Array): Generator<Frame, void> {
    const text = this.#decoder.decode(chunk, { stream: true });
    const lines = (this.#endedInCR ? text.replace(/^\n/, "") : text).split(/\r\n|\r|\n/);
    this.#endedInCR = text.endsWith("\r");
    lines[0] = this.#partialLine + lines[0];
    this.#partialLine = lines.pop() ?? "";

    for (const line of lines) {
      if (line) {
        this.#addField(line);
        continue;
      }
      const frame = this.#frame;
      this.#frame = {};
      if (frame.data !== undefined || frame.id) yield { data: "", ...frame };
    }
    if (this.#partialLine.length + (this.#frame.data?.length ?? 0) > maxFrameLength) {
      throw new EventailError("the stream sent a frame larger than any event");
    }
  }

  #addField(line: string): void {
    const [, name, value = ""] = /^([^:]*):? ?(.*)$/s.exec(line) ?? [];
    const frame = this.#frame;
    if (name === "id" || name === "event") frame[name] = value;
    if (name === "retry" && /^\d+$/.test(value)) frame.retryMs = Number(value);
    if (name === "data") frame.data = frame.data === undefined ? value : `${frame.data}\n${value}`;
  }
}
