// The view in which clicks on a saved page become a spec.

import { showColumns, showTracking } from "./columns.js";
import { $, call, chip, keep, make, offer, on, showAlerts, showFailure, withToken } from "./common.js";
import { edit, editor, file, isSaved, mayReplace, safe, setSpec, specArguments, startEditor } from "./editor.js";
import { elementAt, factAt, headingOf, holding, uncover } from "./picking.js";
import { paged, part } from "./tables.js";

const opener = $("#open").elements;
const picker = $("#pick").elements;
const finder = $("#find").elements.text;
const frame = $("#saved");
const panel = $("#previewed");
const HINT = $("#picked").textContent;

let shown = null; // The source and page in the frame, and the pages sampled with it.
let picked = null; // The element that was clicked, and the text selected in it.
let hovered = null;
let outline = null; // The spec's columns and its other keys.
let notes = []; // What the last suggestion had to say.
let previewed = null;
let previewTurn = 0;
let marked = null; // The column that the pointer is on.
let isFresh = false; // Whether the page has yet to scroll to a suggestion's first column.

const sample = paged($(".sample", panel), (offset) => part(previewed.sample, offset));
const problems = paged($(".problems", panel), (offset) => part(previewed.problems, offset), "", goTo);

// For the form that starts a job. It names the file only if the editor holds that file's text.
export const draft = () => ({
  source: opener.source.value,
  spec: editor.value,
  spec_file: isSaved() ? file.value : "",
  base: file.value,
  out: opener.out.value || `${opener.source.value.replace(/[^\p{L}\p{N}_-]+/gu, "-").replace(/^-|-$/g, "") || "pages"}-table`,
});

export const hasSource = () => Boolean(opener.source.value);

// Shows a page of a job, beside that job's spec. Undo brings back the one that was there.
export async function inspect({ source, spec, base, out }, page) {
  opener.source.value = source;
  opener.out.value = out;
  opener.kinds.value = "";
  shown = null;
  await goTo(page);
  if (spec && (spec === editor.value || mayReplace())) {
    file.value = base; // Paths in the spec start from this file.
    setSpec((safe.value = spec));
  }
  location.hash = "#spec";
}

// Opens a source with the table that the library proposes for it.
export async function begin(source) {
  if (!mayReplace()) return;
  await call("open", { source });
  Object.assign(opener.source, { value: source });
  opener.kinds.value = opener.out.value = opener.page.value = file.value = "";
  shown = null;
  setSpec("");
  showKinds();
  frame.hidden = true;
  $("#no-page").hidden = false;
  location.hash = "#spec";
  // A change of view clears the error.
  await propose("").catch((error) => openPage().finally(() => showFailure(error)));
}

async function propose(page) {
  const source = opener.source.value;
  const idle = $("#no-page").textContent;
  $("#no-page").textContent = "Comparing pages to find their columns…";
  $("#spec-view").ariaBusy = "true";
  try {
    const found = await call("propose", { source, page });
    if (source !== opener.source.value) return;
    const label = (kind) => `${Math.round(100 * kind.share) || "<1"}% ${kind.title ?? kind.examples[0]}`;
    const kinds = JSON.parse(opener.kinds.value || "null")?.kinds ?? [
      { label: "The commonest", page: found.page },
      ...found.kinds.map((kind) => ({ label: label(kind), page: kind.examples[0] })),
    ];
    opener.kinds.value = JSON.stringify({ kinds, chosen: page || found.page });
    shown = null;
    await goTo(found.page);
    // A table that has a key keeps its history from the first run, so that no change is lost.
    const settings = { history: /^key:/m.test(found.spec) };
    setSpec((safe.value = (await call("settle", { spec: found.spec, settings })).spec));
    notes = found.notes;
    isFresh = true;
  } finally {
    $("#no-page").textContent = idle;
    $("#spec-view").ariaBusy = null;
  }
}

function showKinds() {
  const { kinds = [], chosen } = JSON.parse(opener.kinds.value || "{}");
  const chips = kinds.map(({ label, page }) => chip(label, () => mayReplace() && propose(page), page === chosen));
  $("#kinds").replaceChildren(...(kinds.length > 1 ? [make("span", { className: "quiet" }, "Kinds of page"), ...chips] : []));
}

const PRESET_LABELS = { content: "Main text", items: "List items", product: "Product facts", article: "Article" };

async function offerPresets({ source, page }) {
  const { presets } = await call("presets", { source, page });
  const use = async (preset) => {
    if (!mayReplace()) return;
    const { require = null, include = null } = outline?.settings ?? {};
    await edit("settle", { spec: "", settings: { require, include, preset } });
    safe.value = editor.value;
  };
  const chips = presets.map((name) => chip(PRESET_LABELS[name] ?? name, () => use(name)));
  $("#presets").replaceChildren(...(chips.length ? [make("span", { className: "quiet" }, "Or a preset"), ...chips] : []));
}

function goTo(page) {
  opener.page.value = page;
  scrollTo(0, 0);
  return openPage();
}

async function openPage() {
  const source = opener.source.value;
  const page = source !== shown?.source && opener.page.value === shown?.page ? "" : opener.page.value;
  if (shown && source !== shown.source) opener.kinds.value = opener.out.value = "";
  shown = { source, ...(await call("open", { source, page })) };
  opener.page.value = shown.page;
  store();
  offer($("#pages"), shown.pages);
  $("#next-page").disabled = shown.pages.length < 2;
  showPage();
  showKinds();
  preview();
  offerPresets(shown).catch(() => $("#presets").replaceChildren());
}

function showPage() {
  if (!shown) return;
  pick(null);
  const query = { source: shown.source, page: shown.page, styled: opener.styled.checked };
  frame.ariaBusy = "true";
  // Unlike setting src, this adds no step to the browser's history.
  frame.contentWindow.location.replace(withToken("page", query));
  frame.hidden = false;
  finder.disabled = false;
  $("#no-page").hidden = true;
}

function watch(page) {
  // A page has no layout while another view is shown.
  new ResizeObserver((_, observer) => {
    if (!frame.clientHeight) return;
    observer.disconnect();
    uncover(page);
    // Without their style sheets, a site's menus fill many screens.
    const top = headingOf(page)?.getBoundingClientRect().top ?? 0;
    if (top > frame.clientHeight / 2) page.defaultView?.scrollTo(0, top - 60);
    frame.ariaBusy = null;
    showFirstColumn();
  }).observe(frame);
  const hover = (element) => {
    if (element === hovered) return;
    hovered?.removeAttribute("data-n-hover");
    (hovered = element)?.toggleAttribute("data-n-hover", true);
  };
  page.addEventListener("mousemove", (event) => hover(elementAt(event)));
  page.addEventListener("mouseout", (event) => event.relatedTarget || hover(null));
  page.addEventListener("click", (event) => {
    event.preventDefault();
    const selection = page.getSelection();
    const text = selection.toString().trim();
    const node = text ? selection.getRangeAt(0).commonAncestorContainer : elementAt(event);
    const element = (node.closest ? node : node.parentElement).closest("[data-n]");
    pick(element, text || factAt(element, event));
  });
  // Or a selection would outlast a click on a link or a button, and be taken for that click's.
  page.addEventListener("mousedown", (event) => event.shiftKey || page.getSelection().removeAllRanges());
}

// Picks the next element that holds the typed text, so that no mouse is needed.
function find() {
  const found = holding(frame.contentDocument, finder.value);
  if (!found.length) throw new Error(`The page does not show "${finder.value}". Try without Styles.`);
  const next = found.findIndex(({ element }) => element === picked?.element) + 1;
  const { element, isPart } = found[next % found.length];
  element.scrollIntoView({ block: "nearest" });
  pick(element, isPart ? finder.value.trim() : "");
}

function pick(element, text = "") {
  picked?.element.removeAttribute("data-n-picked");
  picked = element && { element, text };
  $("#pick").hidden = !picked;
  $("#cancel").hidden = !picked && !picker.name.readOnly;
  $("#picked").className = picked ? "value" : "quiet";
  $("#picked").textContent = picked
    ? text || element.innerText.trim().slice(0, 300) || `<${element.localName}>`
    : picker.name.readOnly
      ? `Click the value for ${picker.name.value}.`
      : HINT;
  if (!picked) return;
  element.toggleAttribute("data-n-picked", true);
  picker.link.disabled = !element.closest("a");
  picker.link.checked &&= !picker.link.disabled;
  picker.name.focus({ preventScroll: true });
}

// With a name, the next pick replaces that field.
function pickFor(name) {
  $("#pick").reset();
  $("#find").reset();
  Object.assign(picker.name, { value: name ?? "", readOnly: Boolean(name) });
  $("#add").textContent = name ? "Use this value" : "Add column";
  pick(null);
  finder.focus({ preventScroll: true });
}

async function addField() {
  const again = picker.name.readOnly;
  await edit("pick", {
    source: shown.source,
    page: shown.page,
    element: Number(picked.element.dataset.n),
    text: picked.text,
    name: picker.name.value,
    link: picker.link.checked,
    repeats: picker.repeats.checked,
    whole: picker.whole.checked,
    again,
    spec_file: file.value,
  });
  if (!again) editor.scrollTop = editor.scrollHeight;
  pickFor(null);
}

// Marks a column's place on the page: where its selectors lead, or else where its value stands.
function mark(name) {
  marked = name;
  const page = frame.contentDocument;
  for (const each of page.querySelectorAll("[data-n-marked]")) each.removeAttribute("data-n-marked");
  for (const each of panel.querySelectorAll(".sample th")) each.classList.toggle("marked", each.textContent === name);
  if (!name || !previewed) return;
  const value = example(name)?.replace(/\.\.\.$/, "").slice(0, 60);
  const reached = (previewed.places[name] ?? []).map((n) => page.querySelector(`body [data-n="${n}"]`)).filter(Boolean);
  const elements = reached.length || !value ? reached : holding(page, value).slice(0, 1).map(({ element }) => element);
  for (const each of elements) each.toggleAttribute("data-n-marked", true);
  const box = elements[0]?.getBoundingClientRect();
  if (box && (box.top < 0 || box.top > frame.clientHeight - 30)) frame.contentWindow.scrollBy(0, box.top - frame.clientHeight / 3);
}

function showFirstColumn() {
  if (frame.ariaBusy || panel.ariaBusy || !previewed) return;
  const pointedAt = marked; // The pointer may have come before the page did.
  if (isFresh) mark(previewed.sample.header[0]);
  isFresh = false;
  mark(pointedAt);
}

function example(name) {
  const { header, rows } = previewed.sample;
  const own = rows.filter((row) => row.at(-1) === shown?.page);
  return own.map((row) => row[header.indexOf(name)]).find(Boolean);
}

const actions = {
  mark,
  example,
  again: pickFor,
  retype: (name, type, format) =>
    edit("retype", { source: opener.source.value, page: shown?.page ?? "", spec_file: file.value, name, type, format }),
  openEmpty(name) {
    const pages = previewed.empty[name];
    return goTo(pages[(pages.indexOf(shown?.page) + 1) % pages.length]);
  },
};

// A spec without fields has nothing to show, and the editor marks a wrong one.
async function preview() {
  const mine = ++previewTurn;
  const isReady = shown && outline?.columns.some(({ ticked }) => ticked);
  $("#run").disabled = !isReady;
  panel.ariaBusy = "true";
  const asked = isReady && call("preview", { source: shown.source, page: shown.page, ...specArguments() });
  const result = asked && (await asked.catch((error) => (mine === previewTurn && showFailure(error), null)));
  if (mine !== previewTurn) return;
  previewed = result || null;
  $("#preview-size").textContent = previewed?.size ?? "";
  if (previewed) {
    showAlerts($(".alerts", panel), [...notes, ...result.alerts]);
    await Promise.all([sample.load(0), problems.load(0)]);
  }
  if (outline) showColumns(outline, previewed, actions);
  panel.hidden = !previewed;
  panel.ariaBusy = null;
  showFirstColumn();
}

const { source, page, kinds, out } = opener;
const store = keep("builder", { source, page, kinds, out, file, safe, spec: editor });
frame.addEventListener("load", () => watch(frame.contentDocument));
opener.styled.addEventListener("change", showPage);
editor.addEventListener("changed", () => {
  store();
  previewTurn++;
  notes = [];
  outline = null;
  panel.ariaBusy = "true";
});
editor.addEventListener("checked", ({ detail }) => {
  if ((outline = detail)) showTracking(outline);
  preview();
});
panel.addEventListener("mouseover", ({ target }) => {
  const cell = target.closest(".sample :is(td, th)");
  mark(cell && previewed?.sample.header[cell.cellIndex]);
});
panel.addEventListener("mouseleave", () => mark(null));
on($("#open"), "submit", () => (editor.value.trim() || opener.page.value ? openPage() : begin(opener.source.value)));
on($("#propose"), "click", () => mayReplace() && propose(shown?.page ?? ""));
on($("#next-page"), "click", () => goTo(shown.pages[(shown.pages.indexOf(shown.page) + 1) % shown.pages.length]));
on($("#find"), "submit", find);
on($("#pick"), "submit", addField);
on($("#cancel"), "click", () => pickFor(null));
$("#widen").addEventListener("click", () => {
  const { element, text } = picked;
  pick((!text && element.parentElement?.closest("[data-n]")) || element);
});

startEditor();
if (opener.page.value) openPage().catch(() => (opener.page.value = ""));
