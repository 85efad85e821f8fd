// The first view, which takes an address or a folder, and the one that follows a crawl.

import { begin } from "./builder.js";
import { $, call, chip, make, on, show, showAlerts, showFailure } from "./common.js";
import { badge } from "./jobs.js";
import { number } from "./tables.js";

const OFFERED = 24;
const form = $("#begin").elements;
let crawled = []; // The folders that hold a site which this page downloaded.
let known = []; // All folders near the top.
let site = null;
let awaited = null; // The crawl whose end leads on to the builder.

// wget names a mirror's folder after its host.
function isAddress() {
  const text = form.source.value.trim();
  return text.includes("://") || (text.startsWith("www.") && !known.includes(text.split(/[/\\]/)[0]));
}

const follow = (source) => (location.hash = `#site/${encodeURIComponent(source)}`);

async function open(source) {
  const isUnfinished = crawled.includes(source) && (await call("site", { source })).outcome !== "complete";
  return isUnfinished ? follow(source) : begin(source);
}

async function crawl({ url, rate, max_pages }) {
  awaited = (await call("crawl", { url, rate, max_pages })).source;
  follow(awaited);
}

export function showSources(folders, sites) {
  [known, crawled] = [folders, sites];
  const top = folders.filter((name) => !name.includes("/")).slice(0, OFFERED);
  const heading = make("span", { className: "quiet" }, "In this folder");
  show($("#sources"), top, () => (top.length ? [heading, ...top.map((name) => chip(name, () => open(name)))] : []));
}

export function showSite(source, latest) {
  site = { source, ...latest };
  const { url, outcome, pages, queued, is_running: isRunning } = site;
  $("#site-name").textContent = url;
  show($("#site-state"), outcome, () => badge(site));
  $("#site-progress").value = pages / (pages + queued || 1);
  $("#site-status").textContent = `${site.status}. The folder ${source} holds ${number(pages)}.`;
  showAlerts($("#site-alerts"), [...(site.error ? [site.error] : []), ...site.alerts]);
  $("#site-continue").textContent = `${isRunning ? "Stop, and go" : "Go"} on with these pages`;
  $("#site-continue").disabled = !pages;
  $("#site-stop").disabled = !isRunning;
  $("#site-resume").disabled = isRunning;
  if (isRunning) awaited = source;
  else if (awaited === source) {
    awaited = null;
    if (pages && outcome !== "stopped") begin(source).catch(showFailure);
  }
}

async function stop() {
  const latest = await call("site", { source: site.source, stop: true });
  awaited = null;
  showSite(site.source, latest);
}

form.source.addEventListener("input", () => {
  $("#crawl-options").hidden = !isAddress();
  // A site on this machine is the user's own.
  const isOwn = /^https?:\/\/(localhost|127\.0\.0\.1|\[::1\])([:/]|$)/.test(form.source.value.trim());
  if (!form.rate.dataset.chosen) form.rate.value = isOwn ? "unlimited" : "2";
});
form.rate.addEventListener("change", () => (form.rate.dataset.chosen = "yes"));
on($("#begin"), "submit", () => {
  const source = form.source.value.trim();
  if (!isAddress()) return open(source);
  const url = source.includes("://") ? source : `https://${source}`;
  return crawl({ url, rate: form.rate.value, max_pages: Number(form.max_pages.value) || null });
});
on($("#site-stop"), "click", stop);
on($("#site-resume"), "click", () => crawl({ ...site, max_pages: site.outcome === "partial" ? null : site.max_pages }));
on($("#site-continue"), "click", () => stop().then(() => begin(site.source)));
