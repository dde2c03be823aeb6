import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import ts from "typescript";

/** Imports of types count too: they are gone at run time, but a reader still has to follow them. */
function importsOf(file: string): string[] {
  const { importedFiles } = ts.preProcessFile(readFileSync(`src/${file}`, "utf8"));
  return importedFiles.map(({ fileName }) => fileName.replace(/^\.\/(.*)\.js$/, "$1.ts"));
}

test("no module imports itself, however indirectly", () => {
  const checked = new Set<string>();
  function check(file: string, importers: string[]): void {
    const chain = [...importers, file];
    assert.ok(!importers.includes(file), `an import cycle: ${chain.slice(chain.indexOf(file)).join(" -> ")}`);
    if (checked.has(file)) return;
    for (const imported of importsOf(file)) check(imported, chain);
    checked.add(file);
  }
  check("index.ts", []);
  assert.deepEqual([...checked].sort(), readdirSync("src").sort(), "every module is reached from index.ts");
});
