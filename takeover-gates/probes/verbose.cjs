// Makes jest and vitest name each test, whatever script starts them.
const program = (process.argv[1] || "").replace(/\\/g, "/");
const add = (flag) => {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, flag);
};
if (/\/(\.bin\/jest|bin\/jest\.js)$/.test(program) && !process.argv.includes("--verbose")) add("--verbose=true");
if (/\/(\.bin\/vitest|vitest\.mjs)$/.test(program)) add("--reporter=verbose");
