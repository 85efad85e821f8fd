// The spec's text: line numbers, the line of an error, undo, and its file.

import { $, about, call, make, on, show, showOptions } from "./common.js";

export const editor = $("#spec");
export const file = $("#file").elements.file;
export const safe = $("#file").elements.safe; // The last text that a file, a job or a suggestion has.
const TYPING_PAUSE = 400;

const past = [];
const future = [];
let settled = ""; // The text at the last step of undo.
let onDisk = null; // The file's name and text, when it was last loaded or saved.
let timer = null;

export const specArguments = () => ({ spec: editor.value, spec_file: file.value });
export const isSaved = () => onDisk?.file === file.value && onDisk.spec === editor.value;
const isAtRisk = () => editor.value.trim() && editor.value !== safe.value;
export const mayReplace = () => !isAtRisk() || confirm("Replace the spec that you are building? It is not saved.");
const tell = (type, detail) => editor.dispatchEvent(new CustomEvent(type, { detail }));

// Puts another text in, as one step of undo.
export function setSpec(text) {
  settle();
  editor.value = text;
  settle();
  changed();
}

// Has the server edit the text. Its answer would replace whatever is typed meanwhile.
export async function edit(name, args) {
  editor.readOnly = true;
  const answer = call(name, { spec: editor.value, ...args });
  setSpec((await answer.finally(() => (editor.readOnly = false))).spec);
}

function settle() {
  if (editor.value === settled) return;
  past.push(settled);
  future.length = 0;
  settled = editor.value;
}

function travel(from, to) {
  settle();
  if (!from.length) return;
  to.push(settled);
  editor.value = settled = from.pop();
  changed();
}

function changed(pause = 0) {
  $("#undo").disabled = !past.length && editor.value === settled;
  $("#redo").disabled = !future.length || editor.value !== settled;
  showLines();
  tell("changed");
  clearTimeout(timer);
  timer = setTimeout(check, pause);
}

async function check() {
  settle();
  const request = specArguments();
  const result = await call("check", request).catch((error) => ({ error: error.message }));
  if (request.spec !== editor.value) return;
  const line = Number(result.error?.match(/^spec:(\d+): /)?.[1]);
  showLines(line);
  $("#spec-error").textContent = result.error?.replace(/^spec:(\d+)/, "Line $1") ?? "";
  editor.ariaInvalid = result.error ? "true" : null;
  $("#fields").inert = Boolean(result.error);
  if (result.error) return tell("checked", null);
  $("#preset").value = result.settings.preset ?? "";
  tell("checked", result);
}

function showLines(wrong = 0) {
  const count = editor.value.split("\n").length;
  const line = (_, n) => make("div", { className: n + 1 === wrong ? "wrong" : "" }, n + 1);
  show($("#lines"), [count, wrong], () => Array.from({ length: count }, line));
  $("#lines").scrollTop = editor.scrollTop;
}

async function save() {
  const request = { file: file.value, spec: editor.value };
  let { saved } = await call("save", request);
  if (!saved && confirm(`Replace ${file.value}?`)) {
    ({ saved } = await call("save", { ...request, replace: true }));
  }
  if (!saved) return;
  onDisk = request;
  safe.value = request.spec;
  $("#save").textContent = "Saved";
  setTimeout(() => ($("#save").textContent = "Save"), 1500);
}

async function load() {
  const name = file.value;
  const { spec } = await call("load", { file: name });
  if (spec !== editor.value && !mayReplace()) return;
  setSpec((safe.value = spec));
  onDisk = { file: name, spec: editor.value };
}

function showTab(chosen) {
  for (const tab of ["columns", "text"]) {
    $(`#${tab}-pane`).hidden = tab !== chosen;
    $(`#show-${tab}`).ariaPressed = String(tab === chosen);
  }
}

// Call this once the text of the last visit is back.
export function startEditor() {
  settled = editor.value;
  changed();
}

showOptions($("#preset"), [["", "No preset"], ...about.presets.map((name) => [name, `Preset: ${name}`])]);
on($("#preset"), "change", () => edit("settle", { settings: { preset: $("#preset").value } }).finally(check));
editor.addEventListener("input", () => changed(TYPING_PAUSE));
editor.addEventListener("scroll", () => ($("#lines").scrollTop = editor.scrollTop));
$("#undo").addEventListener("click", () => travel(past, future));
$("#redo").addEventListener("click", () => travel(future, past));
on($("#file"), "submit", () => (isAtRisk() ? save() : load()));
on($("#load"), "click", load);
for (const tab of ["columns", "text"]) $(`#show-${tab}`).addEventListener("click", () => showTab(tab));
on($("#save"), "click", save);
