// The view in which clicks on a saved page become a spec.

import { $, call, offer, on, showAlerts, showFill, showTable } from "./common.js";

const opener = $("#open").elements;
const picker = $("#pick").elements;
const finder = $("#find").elements.text;
const file = $("#file").elements.file;
const editor = $("#spec");
const frame = $("#saved");
const HINT = $("#picked").textContent;

let shown = null; // The source and page in the frame, and the pages sampled with it.
let picked = null; // The element that was clicked, and the text selected in it.

const specArguments = () => ({ spec: editor.value, spec_file: file.value });
export const draft = () => ({ source: opener.source.value, ...specArguments() });

async function openPage() {
  const source = opener.source.value;
  const page = source !== shown?.source && opener.page.value === shown?.page ? "" : opener.page.value;
  shown = { source, ...(await call("open", { source, page })) };
  opener.page.value = shown.page;
  offer($("#pages"), shown.pages);
  $("#next-page").disabled = shown.pages.length < 2;
  showPage();
}

function showPage() {
  if (!shown) return;
  pick(null);
  const query = { source: shown.source, page: shown.page, styled: opener.styled.checked };
  // Unlike setting src, this adds no step to the browser's history.
  frame.contentWindow.location.replace(`page?${new URLSearchParams(query)}`);
  frame.hidden = false;
  finder.disabled = false;
  $("#no-page").hidden = true;
}

// No script runs in the frame. This page listens to it from outside.
function watch(page) {
  // Without their style sheets, a site's menus fill many screens.
  const top = $("h1", page)?.getBoundingClientRect().top ?? 0;
  if (top > frame.clientHeight / 2) frame.contentWindow.scrollTo(0, top - 60);
  page.addEventListener("mouseover", ({ target }) => target.toggleAttribute("data-hover", true));
  page.addEventListener("mouseout", ({ target }) => target.removeAttribute("data-hover"));
  page.addEventListener("click", (event) => {
    event.preventDefault();
    const selection = page.getSelection();
    const text = selection.toString().trim();
    const node = text ? selection.getRangeAt(0).commonAncestorContainer : event.target;
    pick((node.closest ? node : node.parentElement).closest("[data-n]"), text);
  });
}

// Picks the next element that holds the typed text, so that no mouse is needed.
function find() {
  const plain = (text) => text.replace(/\s+/g, " ").trim().toLowerCase();
  const wanted = plain(finder.value);
  const holds = (element) => plain(`${element.alt ?? ""} ${element.textContent}`).includes(wanted);
  const found = [...frame.contentDocument.querySelectorAll("body [data-n]")].filter(
    (element) => element.checkVisibility() && holds(element) && ![...element.children].some(holds),
  );
  if (!found.length) throw new Error(`The page does not show "${finder.value}". Try without Styles.`);
  const element = found[(found.indexOf(picked?.element) + 1) % found.length];
  element.scrollIntoView({ block: "nearest" });
  const isPart = element.localName !== "img" && plain(element.textContent) !== wanted;
  pick(element, isPart ? finder.value.trim() : "");
}

function pick(element, text = "") {
  picked?.element.removeAttribute("data-picked");
  picked = element && { element, text };
  $("#pick fieldset").disabled = !picked;
  $("#picked").className = picked ? "value" : "quiet";
  $("#picked").textContent = picked
    ? text || element.innerText.trim().slice(0, 300) || `<${element.localName}>`
    : HINT;
  if (!picked) return;
  element.toggleAttribute("data-picked", true);
  picker.link.disabled = !element.closest("a");
  picker.link.checked &&= !picker.link.disabled;
  picker.name.focus({ preventScroll: true });
}

async function addField() {
  editor.readOnly = true; // The answer replaces whatever is typed meanwhile.
  const { spec } = await call("pick", {
    source: shown.source,
    page: shown.page,
    element: Number(picked.element.dataset.n),
    text: picked.text,
    name: picker.name.value,
    link: picker.link.checked,
    repeats: picker.repeats.checked,
    ...specArguments(),
  }).finally(() => (editor.readOnly = false));
  editor.value = spec;
  editor.scrollTop = editor.scrollHeight;
  $("#pick").reset();
  $("#find").reset();
  pick(null);
  finder.focus({ preventScroll: true });
  await preview();
}

async function preview() {
  const source = opener.source.value;
  const page = source === shown?.source ? shown.page : "";
  const result = await call("preview", { source, page, ...specArguments() });
  const panel = $("#previewed");
  panel.hidden = false;
  $("#preview-size").textContent = result.size;
  showAlerts($(".alerts", panel), result.alerts);
  showFill($(".fill", panel), result.fill);
  showTable($(".sample", panel), result.sample);
  showTable($(".problems", panel), result.problems);
}

async function save() {
  const request = { file: file.value, spec: editor.value };
  let { saved } = await call("save", request);
  if (!saved && confirm(`Replace ${file.value}?`)) {
    ({ saved } = await call("save", { ...request, replace: true }));
  }
  if (!saved) return;
  $("#save").textContent = "Saved";
  setTimeout(() => ($("#save").textContent = "Save"), 1500);
}

async function load() {
  const { spec } = await call("load", { file: file.value });
  const isLost = editor.value.trim() && editor.value !== spec;
  if (!isLost || confirm(`Replace the spec with ${file.value}?`)) editor.value = spec;
}

frame.addEventListener("load", () => watch(frame.contentDocument));
opener.styled.addEventListener("change", showPage);
on($("#open"), "submit", openPage);
on($("#next-page"), "click", () => {
  opener.page.value = shown.pages[(shown.pages.indexOf(shown.page) + 1) % shown.pages.length];
  return openPage();
});
on($("#find"), "submit", find);
on($("#pick"), "submit", addField);
on($("#widen"), "click", () => {
  const { element, text } = picked;
  pick((!text && element.parentElement?.closest("[data-n]")) || element);
});
on($("#file"), "submit", () => {});
on($("#preview"), "click", preview);
on($("#save"), "click", save);
on($("#load"), "click", load);

// A spec in the making survives a reload of this tab.
const kept = { source: opener.source, page: opener.page, file, spec: editor };
for (const [name, control] of Object.entries(kept)) {
  control.value = sessionStorage.getItem(name) ?? "";
  addEventListener("pagehide", () => sessionStorage.setItem(name, control.value));
}
if (opener.page.value) openPage().catch(() => (opener.page.value = ""));
