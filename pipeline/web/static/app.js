// Chooses the view from the address, and keeps it current.

import { draft, hasSource } from "./builder.js";
import { $, about, call, offer, on, showError, showFailure } from "./common.js";
import { editor, safe } from "./editor.js";
import { showSite, showSources } from "./home.js";
import { showJob, showJobs } from "./jobs.js";
import { prepareStart, runAtOnce, showSpecFile } from "./start.js";

const VIEWS = ["home", "site", "spec", "start", "jobs", "job"];
const RUNNING_PAUSE = 1000;
const IDLE_PAUSE = 5000;
let turn = 0;

async function refresh(view, out, isCurrent) {
  if (view === "site") {
    const site = await call("site", { source: out });
    if (isCurrent()) showSite(out, site);
    return [{ state: "running" }];
  }
  const result = await (view === "job" ? call("job", { out }) : call("overview"));
  if (!isCurrent()) return [];
  if (view === "job") {
    showJob(result);
    return [result];
  }
  showOverview(result);
  return result.jobs;
}

function showOverview({ folders, specs, jobs, sites }) {
  showSources(folders, sites);
  offer($("#folders"), folders);
  offer($("#specs"), specs);
  showJobs(jobs);
}

async function route() {
  const mine = ++turn;
  const isCurrent = () => mine === turn;
  const [name, out = ""] = location.hash.slice(1).split("/");
  const view = VIEWS.includes(name) ? name : hasSource() || editor.value ? "spec" : "home";
  showError(null);
  for (const each of VIEWS) $(`#${each}-view`).hidden = each !== view || each === "job" || each === "site";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash.startsWith(`#${view}`) ? "page" : null;
  }
  if (view === "start") showSpecFile().catch(showFailure);
  let hasFailed = false;
  do {
    let jobs = [];
    const began = Date.now();
    try {
      jobs = await refresh(view, decodeURIComponent(out), isCurrent);
      if (!isCurrent()) return;
      $(`#${view}-view`).hidden = false;
      if (hasFailed) showError(null);
      hasFailed = false;
    } catch (error) {
      if (isCurrent()) showFailure(error);
      hasFailed = true;
    }
    // A large dataset on a slow share is asked less often.
    const pause = view === "job" || jobs.some((job) => job.state === "running") ? RUNNING_PAUSE : IDLE_PAUSE;
    await new Promise((resume) => setTimeout(resume, Math.max(pause, 3 * (Date.now() - began))));
  } while (isCurrent() && (view === "site" || view.startsWith("job")));
}

on($("#to-start"), "click", () => prepareStart(draft()));
on($("#run"), "click", async () => {
  const values = draft();
  if (await runAtOnce(values)) safe.value = values.spec;
});
$("#root").textContent = about.root;
addEventListener("hashchange", route);
history.replaceState(null, "", location.pathname + location.hash); // Drops the token.
if (/^#(job|site)\//.test(location.hash)) call("overview").then(showOverview, () => {});
route();
