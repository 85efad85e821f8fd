// One row's versions, and a plot of one of its numbers over time.

import { $, call, showOptions } from "./common.js";
import { showTable } from "./tables.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [820, 200, 70, 800, 16, 168];
const dialog = $("#versions");
const chooser = $("select", dialog);
let table = null;

const moment = (text) => new Date(text.replace(" ", "T"));
export const when = (text) => moment(text).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
const column = (name) => table.rows.map((row) => row[table.header.indexOf(name)]).reverse();

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// A value holds from one run to the next, so the line goes in steps. It breaks where there is none.
function plot() {
  const [froms, tos] = [column("_from"), column("_to")];
  const now = new Date().toISOString();
  const spans = column(chooser.value)
    .map((text, n) => ({ text, value: Number(text ?? NaN), from: froms[n], to: tos[n] ?? now }))
    .filter(({ value }) => Number.isFinite(value));
  if (!spans.length) return $(".plot", dialog).replaceChildren();
  const [low, high] = [Math.min, Math.max].map((end) => end(...spans.map(({ value }) => value)));
  const [first, last] = [spans[0].from, spans.at(-1).to];
  const x = (time) => LEFT + ((RIGHT - LEFT) * (moment(time) - moment(first))) / (moment(last) - moment(first) || 1);
  const y = (value) => BOTTOM - (BOTTOM - TOP) * (high > low ? (value - low) / (high - low) : 0.5);
  const step = ({ value, from, to }, n) => `${from === spans[n - 1]?.to ? "L" : "M"}${x(from)} ${y(value)}H${x(to)}`;
  const level = (value) => [
    shape("line", { x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) }),
    shape("text", { x: LEFT - 10, y: y(value) + 4, "text-anchor": "end" }, value.toLocaleString()),
  ];
  const dot = ({ text, value, from }) =>
    shape("circle", { cx: x(from), cy: y(value), r: 4 }, shape("title", {}, `${text}, from ${when(from)}`));
  $(".plot", dialog).replaceChildren(
    shape(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${chooser.value} over time` },
      ...[...new Set([low, high])].flatMap(level),
      shape("text", { x: LEFT, y: HEIGHT - 8 }, when(first)),
      shape("text", { x: RIGHT, y: HEIGHT - 8, "text-anchor": "end" }, when(last)),
      shape("path", { d: spans.map(step).join("") }),
      ...spans.map(dot),
    ),
  );
}

export async function showVersions(out, key) {
  table = await call("versions", { out, key });
  const varies = (name) => new Set(column(name)).size > 1;
  const numbers = table.header.filter((name) => table.numbers.includes(name)).sort((a, b) => varies(b) - varies(a));
  $("h2", dialog).textContent = `The history of ${key.join(", ")}`;
  chooser.hidden = !numbers.length;
  showOptions(chooser, numbers.length ? numbers.map((name) => [name, name]) : [["", ""]]);
  plot();
  const fields = table.header.filter((name) => !name.startsWith("_"));
  const cell = (row, name) => row[table.header.indexOf(name)];
  const line = (row) => [when(cell(row, "_from")), cell(row, "_to") ? when(cell(row, "_to")) : "now", ...fields.map((name) => cell(row, name))];
  showTable($(".values", dialog), { header: ["from", "to", ...fields], rows: table.rows.map(line) }, "This row has no history.");
  dialog.showModal();
}

chooser.addEventListener("change", plot);
