// Chooses the view from the address, and keeps it current.

import { draft } from "./builder.js";
import { $, about, call, offer, on, showError, showFailure } from "./common.js";
import { showJob, showJobs } from "./jobs.js";
import { prepareStart, showSpecFile } from "./start.js";

const VIEWS = ["spec", "start", "jobs", "job"];
const RUNNING_PAUSE = 1000;
const IDLE_PAUSE = 5000;
let turn = 0;

async function refresh(view, out, isCurrent) {
  const result = await (view === "job" ? call("job", { out }) : call("overview"));
  if (!isCurrent()) return [];
  if (view === "job") {
    showJob(result);
    return [result];
  }
  showOverview(result);
  return result.jobs;
}

function showOverview({ folders, specs, jobs }) {
  offer($("#folders"), folders);
  offer($("#specs"), specs);
  showJobs(jobs);
}

async function route() {
  const mine = ++turn;
  const isCurrent = () => mine === turn;
  const [name, out = ""] = location.hash.slice(1).split("/");
  const view = VIEWS.includes(name) ? name : "spec";
  showError(null);
  for (const each of VIEWS) $(`#${each}-view`).hidden = each !== view || each === "job";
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
  } while (isCurrent() && view.startsWith("job"));
}

on($("#to-start"), "click", () => prepareStart(draft()));
$("#root").textContent = about.root;
addEventListener("hashchange", route);
history.replaceState(null, "", location.pathname + location.hash); // Drops the token.
if (location.hash.startsWith("#job/")) call("overview").then(showOverview, () => {});
route();
