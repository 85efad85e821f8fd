// The view in which clicks on a saved page become a spec.

import { $, button, call, keep, make, offer, on, showAlerts, showFailure } from "./common.js";
import { edit, editor, file, isSaved, setSpec, specArguments, startEditor } from "./editor.js";
import { elementAt, headingOf, holding, uncover } from "./picking.js";
import { paged, part, showFill } from "./tables.js";

const opener = $("#open").elements;
const picker = $("#pick").elements;
const finder = $("#find").elements.text;
const frame = $("#saved");
const panel = $("#previewed");
const HINT = $("#picked").textContent;

let shown = null; // The source and page in the frame, and the pages sampled with it.
let picked = null; // The element that was clicked, and the text selected in it.
let hovered = null;
let previewed = null;
let previewTurn = 0;

const sample = paged($(".sample", panel), (offset) => part(previewed.sample, offset));
const problems = paged($(".problems", panel), (offset) => part(previewed.problems, offset), "", goTo);

// For the form that starts a job. It names the file only if the editor holds that file's text.
export const draft = () => ({
  source: opener.source.value,
  spec: editor.value,
  spec_file: isSaved() ? file.value : "",
  base: file.value,
});

// Shows a page of a job, beside that job's spec. Undo brings back the one that was there.
export async function inspect({ source, spec, base }, page) {
  opener.source.value = source;
  shown = null;
  await goTo(page);
  if (spec) {
    file.value = base; // Paths in the spec start from this file.
    setSpec(spec);
  }
  location.hash = "#spec";
}

function goTo(page) {
  opener.page.value = page;
  scrollTo(0, 0);
  return openPage();
}

async function openPage() {
  const source = opener.source.value;
  const page = source !== shown?.source && opener.page.value === shown?.page ? "" : opener.page.value;
  if (source !== shown?.source) dropPreview();
  shown = { source, ...(await call("open", { source, page })) };
  opener.page.value = shown.page;
  store();
  offer($("#pages"), shown.pages);
  $("#next-page").disabled = shown.pages.length < 2;
  showPage();
}

function showPage() {
  if (!shown) return;
  pick(null);
  const query = { source: shown.source, page: shown.page, styled: opener.styled.checked };
  frame.ariaBusy = "true";
  // Unlike setting src, this adds no step to the browser's history.
  frame.contentWindow.location.replace(`page?${new URLSearchParams(query)}`);
  frame.hidden = false;
  finder.disabled = false;
  $("#no-page").hidden = $("#kinds").hidden = true;
}

async function showKinds() {
  const { kinds } = await call("kinds", { source: opener.source.value });
  const choose = async ({ examples, require, include }) => {
    shown = null;
    await goTo(examples[0]);
    const isAll = kinds.length === 1;
    const settings = { require: isAll ? null : require, include: isAll || require ? null : include };
    await edit("settle", { settings });
  };
  const line = (kind) =>
    make(
      "li",
      {},
      make("strong", {}, kind.share),
      make(
        "div",
        { className: "grow" },
        kind.title ?? "No title",
        make("div", { className: "quiet" }, [kind.examples[0], ...kind.structured_data].join(" · ")),
      ),
      button("Start from these", () => choose(kind), { className: "plain" }),
    );
  $("#kinds").replaceChildren(...kinds.map(line));
  $("#kinds").hidden = false;
  $("#no-page").hidden = frame.hidden = true;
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
    pick((node.closest ? node : node.parentElement).closest("[data-n]"), text);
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
  $("#pick fieldset").disabled = !picked;
  $("#picked").className = picked ? "value" : "quiet";
  $("#picked").textContent = picked
    ? text || element.innerText.trim().slice(0, 300) || `<${element.localName}>`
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
  $("#find h2").textContent = name ? `Pick ${name} again` : "New field";
  $("#add").textContent = name ? "Replace field" : "Add field";
  $("#cancel").hidden = !name;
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

function dropPreview() {
  previewTurn++;
  panel.hidden = true;
}

async function preview() {
  dropPreview();
  const mine = previewTurn;
  const source = opener.source.value;
  const page = source === shown?.source ? shown.page : "";
  const result = await call("preview", { source, page, ...specArguments() });
  if (mine !== previewTurn) return;
  previewed = result;
  $("#preview-size").textContent = result.size;
  showAlerts($(".alerts", panel), result.alerts);
  showFill($(".fill", panel), result.fill, (name) => {
    const pages = previewed.empty[name];
    return goTo(pages[(pages.indexOf(shown?.page) + 1) % pages.length]);
  });
  await Promise.all([sample.load(0), problems.load(0)]);
  panel.hidden = false;
}

// A spec without fields has nothing to show, and the editor marks a wrong one.
async function previewIfAny() {
  const mine = previewTurn;
  const { preset, fields = [] } = await call("check", specArguments()).catch(() => ({}));
  if (mine === previewTurn && opener.source.value && (preset || fields.length)) await preview();
}

const store = keep("builder", { source: opener.source, page: opener.page, file, spec: editor });
frame.addEventListener("load", () => watch(frame.contentDocument));
opener.styled.addEventListener("change", showPage);
editor.addEventListener("changed", () => (store(), dropPreview()));
editor.addEventListener("edited", () => previewIfAny().catch(showFailure));
editor.addEventListener("again", ({ detail }) => pickFor(detail));
on($("#open"), "submit", openPage);
on($("#survey"), "click", showKinds);
on($("#next-page"), "click", () => goTo(shown.pages[(shown.pages.indexOf(shown.page) + 1) % shown.pages.length]));
on($("#find"), "submit", find);
on($("#pick"), "submit", addField);
on($("#cancel"), "click", () => pickFor(null));
on($("#preview"), "click", preview);
$("#widen").addEventListener("click", () => {
  const { element, text } = picked;
  pick((!text && element.parentElement?.closest("[data-n]")) || element);
});

startEditor();
if (opener.page.value) openPage().catch(() => (opener.page.value = ""));
