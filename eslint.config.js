"use strict";

const { configs } = require("@eslint/js");
const globals = require("globals");

module.exports = [
  configs.recommended,
  { files: ["src/**"], languageOptions: { globals: globals.browser } },
  { ignores: ["src/**"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  // Parts of these run in the page.
  { files: ["tests/web/**", "benches/**"], languageOptions: { globals: globals.browser } },
];
