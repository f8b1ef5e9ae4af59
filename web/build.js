// Bundles the page into the Python package, with the licences of its libraries. With --check, only compares.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const FOLDER = "../src/diffbayes/explorer/static";
const shared = { bundle: true, minify: true, write: false, legalComments: "none" };

const styles = await build({ ...shared, entryPoints: ["src/styles/all.css"] });
const script = await build({
  ...shared,
  entryPoints: ["src/main.tsx"],
  format: "esm",
  target: "es2023",
  metafile: true,
  define: { STYLES: JSON.stringify(styles.outputFiles[0].text) },
});

const inputs = Object.keys(script.metafile.inputs);
const libraries = new Set(inputs.flatMap((path) => path.match(/^node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
const licences = [...libraries].sort().map((folder) => {
  const { name, version } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
  return `${name} ${version}\n\n${readFileSync(`${folder}/${file}`, "utf8").trim()}`;
});

// The licences travel inside the script, since a page that stands alone is a copy of these libraries too.
const text = `// Generated from web/src by \`npm run build\`. Do not edit.
${script.outputFiles[0].text}/*
${licences.join("\n\n----\n\n").replaceAll("\r", "")}
*/
`;
if (/<\/script|<!--/i.test(text)) throw new Error("the bundle would end its own script element");

const path = `${FOLDER}/explorer.js`;
if (!process.argv.includes("--check")) {
  writeFileSync(path, text);
} else if (!existsSync(path) || readFileSync(path, "utf8") !== text) {
  console.error(`${path} is not current: run \`npm run build\` in web`);
  process.exit(1);
}
