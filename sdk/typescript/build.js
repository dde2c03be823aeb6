// Compiles the package twice: ES modules into dist/, and CommonJS into dist/cjs/.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { execPath } from "node:process";

const tsc = createRequire(import.meta.url).resolve("typescript/bin/tsc");

rmSync("dist", { recursive: true, force: true });
for (const project of ["tsconfig.build.json", "tsconfig.cjs.json"]) {
  execFileSync(execPath, [tsc, "--project", project], { stdio: "inherit" });
}
writeFileSync("dist/cjs/package.json", '{ "type": "commonjs", "sideEffects": false }\n');

// A declaration's "#private" line describes nothing that a user can reach, and is an error under tsc's default target, ES5.
for (const name of readdirSync("dist", { recursive: true })) {
  if (!name.endsWith(".d.ts")) continue;
  const file = join("dist", name);
  writeFileSync(file, readFileSync(file, "utf8").replace(/^ *#private;\r?\n/gm, ""));
}
