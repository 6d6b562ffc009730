// Makes jest, mocha and vitest write the report that src/results/reporters.rs reads. Their options, their reporters and
// their output stay as the project has them.
"use strict";
const { writeFileSync } = require("fs");
const Module = require("module");

/**
 * @typedef {"passed" | "skipped" | "failed" | "broken"} Ending
 * @typedef {{ ancestorTitles: string[], title: string, status: string, failing?: boolean }} JestTest
 * @typedef {{ testFilePath: string, testExecError?: unknown, testResults: JestTest[] }} JestFile
 * @typedef {{ type?: string, file?: string, titlePath(): string[] }} MochaTest
 * @typedef {{ state: string, errors?: unknown[] }} VitestResult
 * @typedef {{ name: string, filepath?: string, fails?: boolean, result?: VitestResult, tasks?: VitestTask[] }} VitestTask
 * @typedef {Record<string, any>} Exports
 */

// Tests may replace these.
const { env } = process;
const { stringify } = JSON;

/** One run's results. It holds the variable until it ends, so that a runner within a test reports nothing. */
class Report {
  /** @param {string} runner */
  static begin(runner) {
    return env.TAKEOVER_REPORTS ? new Report(runner) : undefined;
  }

  /** @param {string} runner */
  constructor(runner) {
    this.reports = env.TAKEOVER_REPORTS;
    delete env.TAKEOVER_REPORTS;
    this.path = `${this.reports}/${process.pid}-${process.hrtime.bigint()}.json`;
    this.origin = { runner, folder: process.cwd(), variables: Object.keys(env) };
    /** @type {[string, Ending][]} */
    this.tests = [];
    this.finished = false;
    this.save();
    // A run that bails out exits at once, and the last test may have left the file system mocked.
    process.once("exit", () => this.save());
  }

  /** @param {(string | undefined)[]} titles @param {Ending} ending */
  add(titles, ending) {
    this.tests.push([Buffer.from(titles.filter(Boolean).join(" > ")).toString(), ending]);
  }

  save() {
    try {
      writeFileSync(this.path, stringify({ ...this.origin, finished: this.finished, tests: this.tests }));
    } catch {
      // Then the log is read.
    }
  }

  finish() {
    this.finished = true;
    this.save();
    env.TAKEOVER_REPORTS = this.reports;
  }
}

/** @type {Report | undefined} */
let jestReport;
let jestDepth = 0;

/** @param {Exports} core */
function jestCore(core) {
  /** @param {unknown[]} given */
  async function runCLI(...given) {
    if (jestDepth++ === 0) jestReport = Report.begin("jest");
    try {
      return await core.runCLI(...given);
    } finally {
      if (--jestDepth === 0) jestReport?.finish();
    }
  }
  return { ...core, runCLI };
}

/** @param {Exports} results */
function jestResults(results) {
  /** @param {unknown} total @param {JestFile} file */
  function addResult(total, file) {
    const report = jestDepth === 1 ? jestReport : undefined;
    if (file.testExecError) report?.add([file.testFilePath], "broken");
    for (const { ancestorTitles, title, status, failing } of file.testResults ?? []) {
      const ending = status === "failed" || (status === "passed" && !failing) ? status : "skipped";
      report?.add([file.testFilePath, ...(ancestorTitles ?? []), title], ending);
    }
    return results.addResult(total, file);
  }
  return { ...results, addResult };
}

/** @param {Exports} Mocha */
function mocha(Mocha) {
  const { run, loadFilesAsync } = Mocha.prototype;
  /** @type {WeakMap<object, Report | undefined>} */
  const reports = new WeakMap();
  if (loadFilesAsync) {
    Mocha.prototype.loadFilesAsync = function (/** @type {unknown[]} */ ...given) {
      reports.set(this, reports.get(this) ?? Report.begin("mocha"));
      return loadFilesAsync.apply(this, given);
    };
  }
  Mocha.prototype.run = function (/** @type {unknown[]} */ ...given) {
    const report = reports.get(this) ?? Report.begin("mocha");
    reports.delete(this);
    const runner = run.apply(this, given);
    if (!report) return runner;
    /** @param {Ending} ending */
    const add = (ending) => (/** @type {MochaTest} */ test) =>
      test.type === "hook"
        ? report.add([test.file, ...test.titlePath().slice(0, -1)], "broken")
        : report.add([test.file, ...test.titlePath()], ending);
    runner.on("pass", add("passed")).on("pending", add("skipped")).on("fail", add("failed"));
    return runner.prependOnceListener("end", () => report.finish());
  };
  return Mocha;
}

/** @param {Report} report @param {VitestTask} task @param {string[]} above */
function addVitestTask(report, task, above) {
  const [titles, state] = [[...above, task.filepath ?? task.name], task.result?.state];
  if (task.tasks) {
    if (state === "fail" && task.result?.errors?.length) report.add(titles, "broken");
    task.tasks.forEach((inner) => addVitestTask(report, inner, titles));
  } else {
    report.add(titles, state === "fail" ? "failed" : state === "pass" && !task.fails ? "passed" : "skipped");
  }
}

/** @param {Exports} Vitest */
function vitest({ prototype }) {
  const { start } = prototype;
  prototype.start = async function (/** @type {unknown[]} */ ...given) {
    const report = Report.begin("vitest");
    try {
      return await start.apply(this, given);
    } finally {
      if (report) for (const file of this.state.getFiles()) addVitestTask(report, file, []);
      report?.finish();
    }
  };
}

/**
 * Vitest's main class is not exported, and `--reporter` would replace the project's reporters, so its module is made
 * to hand the class over. This function's text also runs on the loader's thread.
 * @param {string} url @param {Module.LoadFnOutput} loaded
 */
function exposeVitest(url, loaded) {
  if (!/\/vitest\/dist\/\w+\/cli-api\./.test(url) || !loaded.source) return loaded;
  const handOver = 'if (typeof Vitest === "function") globalThis[Symbol.for("takeover")]?.(Vitest);';
  return { ...loaded, source: `${loaded.source}\n${handOver}` };
}

function watchVitest() {
  Object.defineProperty(globalThis, Symbol.for("takeover"), { value: vitest });
  // Node 25 deprecates `register`, and before that the two kinds of hook do not mix well.
  if (parseInt(process.versions.node, 10) >= 25) {
    Module.registerHooks({ load: (url, context, next) => exposeVitest(url, next(url, context)) });
  } else {
    const hook = `export const load = async (url, context, next) => (${exposeVitest})(url, await next(url, context));`;
    Module.register?.(`data:text/javascript,${encodeURIComponent(hook)}`);
  }
}

/** @param {string} request @param {Exports | undefined} loaded */
function adapterFor(request, loaded) {
  if (request === "@jest/core" && loaded?.runCLI) return jestCore;
  if (request === "@jest/test-result" && loaded?.addResult) return jestResults;
  if (/(^|[\\/])mocha(\.c?js)?$/.test(request) && typeof loaded === "function" && "Runner" in loaded) return mocha;
  return undefined;
}

function watchRequire() {
  const loader = /** @type {Exports} */ (Module);
  const [load, adapted] = [loader._load, new WeakMap()];
  loader._load = function (/** @type {string} */ request, /** @type {unknown[]} */ ...rest) {
    const loaded = load.call(this, request, ...rest);
    const adapt = adapterFor(request, loaded);
    if (adapt && !adapted.has(loaded)) adapted.set(loaded, adapt(loaded));
    return adapt ? adapted.get(loaded) : loaded;
  };
}

if (env.TAKEOVER_REPORTS && require("worker_threads").isMainThread) {
  if (/[\\/](\.bin[\\/]vitest|vitest\.mjs)$/.test(process.argv[1] ?? "")) watchVitest();
  else watchRequire();
}
