import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "prefer-const": "error", "no-var": "error" } },
  {
    files: ["static/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Build elements, so that text stays text." })),
      ],
    },
  },
  // Tests also hold functions that run in the page.
  { files: ["tests/**/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  // These are in examples/tenants, where `make test-dashboard` also runs ESLint.
  { files: ["page.js"], languageOptions: { globals: globals.browser } },
  { files: ["server.js", "platform.js"], languageOptions: { globals: globals.node } },
];
