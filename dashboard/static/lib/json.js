// Works on the text of valid JSON, so that 9007199254740993, 1.10, escapes and duplicate keys stay as published.

const token = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s{}[\],:"]+/g;
const opens = (text) => text === "{" || text === "[";
const closes = (text) => text === "}" || text === "]";

/** Maps each key of an object, or index of an array, to the source of its value. */
export function sourcesIn(source) {
  const sources = new Map();
  let depth = 0;
  let start, key;
  for (const { 0: text, index } of source.matchAll(token)) {
    if (depth === 1 && (text === ":" || text === "," || closes(text))) {
      const piece = source.slice(start, index).trim();
      if (text === ":") key = JSON.parse(piece);
      else if (piece) sources.set(key ?? sources.size, piece);
      start = index + 1;
    }
    if (opens(text) && depth++ === 0) start = index + 1;
    if (closes(text)) depth--;
  }
  return sources;
}

/** Indents JSON, as pieces of {text, kind}. Punctuation has no kind. */
export function layOut(source) {
  const tokens = source.match(token);
  let depth = 0;
  const newline = () => "\n" + "  ".repeat(depth);
  return tokens.map((text, i) => {
    if (opens(text)) {
      depth++;
      return { text: closes(tokens[i + 1]) ? text : text + newline() };
    }
    if (closes(text)) {
      depth--;
      return { text: opens(tokens[i - 1]) ? text : newline() + text };
    }
    if (text === ",") return { text: text + newline() };
    if (text === ":") return { text: ": " };
    if (tokens[i + 1] === ":") return { text, kind: "key" };
    return { text, kind: text.startsWith('"') ? "string" : "literal" };
  });
}

export const indent = (source) => layOut(source).map(({ text }) => text).join("");

/** Writes an object that is not empty, with one more member for each of the sources that is set. */
export function withSources(object, sources) {
  const members = Object.entries(sources).filter(([, source]) => source).map(([key, source]) => `,${JSON.stringify(key)}:${source}`);
  return `${JSON.stringify(object).slice(0, -1)}${members.join("")}}`;
}

export const withoutNulls = (object) => Object.fromEntries(Object.entries(object).filter(([, value]) => value !== null));
