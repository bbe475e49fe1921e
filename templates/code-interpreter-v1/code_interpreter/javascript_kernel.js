// Runs the cells that javascript_kernel.py sends as lines of JSON, and answers each with a line.
// V8's inspector evaluates them as a browser's console does: with top-level await, and names that can be declared again.
const acorn = require("/usr/share/nodejs/acorn");
const { Session } = require("node:inspector");
const { createRequire } = require("node:module");
const { Socket } = require("node:net");
const { createInterface } = require("node:readline");
const { inspect } = require("node:util");
const vm = require("node:vm");

const channel = new Socket({ fd: Number(process.argv[2]) });
const session = new Session();
session.connect();
for (const stream of [process.stdout, process.stderr]) stream._handle.setBlocking(true); // output comes before its cell's reply

const filename = `${process.cwd()}/cell.js`;
const importModuleDynamically = vm.constants.USE_MAIN_CONTEXT_DEFAULT_LOADER;
const emitWarning = process.emitWarning;
process.emitWarning = (warning, ...rest) => String(warning).includes("USE_MAIN_CONTEXT") || emitWarning(warning, ...rest);
globalThis.require = createRequire(filename);
const kernel = { import: vm.runInThisContext("(name, options) => import(name, options)", { filename, importModuleDynamically }) };
Object.defineProperty(globalThis, "__kernel", { value: kernel });

// rewriteImports turns both forms of import into calls, since the inspector supports neither.
function rewriteImports(code) {
  const tokens = [];
  let program;
  try {
    const options = { allowImportExportEverywhere: true, allowAwaitOutsideFunction: true };
    program = acorn.parse(code, { ecmaVersion: "latest", onToken: tokens, ...options });
  } catch {
    return code; // V8 reports the error
  }
  const edits = tokens
    .filter((token, i) => token.type.keyword === "import" && tokens[i + 1].type.label === "(" && tokens[i + 1].start >= token.end)
    .map((token) => ({ ...token, text: "__kernel.import" }));
  for (const node of program.body.filter((node) => node.type === "ImportDeclaration")) {
    const module = `(await __kernel.import(${node.source.raw}))`;
    const declarations = node.specifiers.map(({ type, local, imported }) => {
      const member = type === "ImportDefaultSpecifier" ? "default" : (imported?.name ?? imported?.value);
      return `const ${local.name} = ${module}${member === undefined ? "" : `[${JSON.stringify(member)}]`};`;
    });
    edits.push({ ...node, text: declarations.join(" ") || `void ${module};` });
  }
  return edits.sort((a, b) => b.start - a.start).reduce((text, edit) => text.slice(0, edit.start) + edit.text + text.slice(edit.end), code);
}

// valueOf returns the value that the inspector describes.
function valueOf({ objectId, value, unserializableValue }) {
  session.post("Runtime.evaluate", { expression: "__kernel", objectGroup: "cell" }, (_, { result }) =>
    session.post("Runtime.callFunctionOn", {
      objectId: result.objectId,
      functionDeclaration: "function (value) { this.value = value }",
      arguments: [{ objectId, value, unserializableValue }],
    }),
  );
  return kernel.value;
}

function evaluate(code) {
  return new Promise((resolve, reject) => {
    kernel.fail = reject;
    kernel.run = () =>
      session.post("Runtime.evaluate", { expression: rewriteImports(code), replMode: true, objectGroup: "cell" }, (error, reply) => {
        if (error) reject(error);
        else if (reply.exceptionDetails) reject(valueOf(reply.exceptionDetails.exception));
        else resolve(valueOf(reply.result)); // which also waits for a promise
      });
    vm.runInThisContext("__kernel.run()", { breakOnSigint: true });
  });
}

async function execute({ code, env }) {
  const before = Object.keys(env).map((name) => [name, process.env[name]]);
  Object.assign(process.env, env);
  try {
    const value = await evaluate(code);
    return value === undefined ? {} : { data: { "text/plain": inspect(value) } };
  } catch (thrown) {
    const error = thrown instanceof Error ? thrown : { name: "Error", message: inspect(thrown) };
    return { error: { ename: String(error.name), evalue: String(error.message), traceback: [String(error.stack ?? "")] } };
  } finally {
    for (const [name, value] of before) value === undefined ? delete process.env[name] : (process.env[name] = value);
    session.post("Runtime.releaseObjectGroup", { objectGroup: "cell" });
  }
}

process.on("SIGINT", () => kernel.fail?.(new Error("the cell was interrupted")));
process.on("uncaughtException", (error) => console.error(error));
createInterface({ input: channel })
  .on("line", async (line) => channel.write(JSON.stringify(await execute(JSON.parse(line))) + "\n"))
  .on("close", () => process.exit());
channel.write("\n");
