#!/usr/bin/env node
// Starts the program in the package for this platform.
"use strict";
const { spawn } = require("node:child_process");
const { constants } = require("node:os");

const platform = `takeover-cli-${process.platform}-${process.arch}`;
const isWindows = process.platform === "win32";

/**
 * @param {string} problem
 * @returns {never}
 */
function fail(problem) {
  console.error(`error: ${problem}`);
  process.exit(1);
}

/** @returns {string} */
function locate() {
  try {
    return require.resolve(`${platform}/${isWindows ? "takeover.exe" : "takeover"}`);
  } catch {
    return fail(`the package ${platform} is not installed\nInstall it too, or install again without --omit=optional.`);
  }
}

const [program, words] = [locate(), process.argv.slice(2)];
if (!isWindows) process.execve?.(program, [program, ...words]);

// An older Node cannot become the program, so it stays and passes signals on. Windows sends Ctrl-C to both.
const child = spawn(program, words, { stdio: "inherit" });
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM"])) {
  process.on(signal, () => isWindows || child.kill(signal));
}
child.on("error", (error) => fail(`${program} does not run: ${error.message}\nInstall takeover again.`));
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
