// The views that list and follow jobs.

import { inspect } from "./builder.js";
import { $, call, make, on, show, showAlerts, showFailure, showOptions, withToken } from "./common.js";
import { showVersions, when } from "./history.js";
import { BLANK_FORM, address, prepareStart, runAtOnce } from "./start.js";
import { number, paged, showFill, showTable } from "./tables.js";

const WORKERS_PAUSE = 3000;
const TYPING_PAUSE = 300;
const EMPTY = "empty:";
const OUTCOMES = { incomplete: "complete, with gaps", refused: "complete, last start refused" };
const view = $("#job-view");
const filter = $("#filter").elements;

let job = null;
let repaired = null;
let tablesAt = null; // The version of the dataset that the tables show.

export const badge = ({ outcome }) => make("span", { className: `state ${outcome}` }, OUTCOMES[outcome] ?? outcome);

const rows = paged($(".sample", view), fetchRows, "No rows.", openVersions);
const problems = paged($(".problems", view), fetchProblems, "None.", (page) => inspect(job.form, page));
const changes = paged($(".changes", view), fetchChanges, "Nothing has changed.", openVersions);

function openVersions(key) {
  return showVersions(job.out, key);
}

async function fetchRows(offset) {
  const table = await call("rows", { out: job.out, offset });
  return job.has_history ? table : { ...table, keys: null };
}

export function showJobs(jobs) {
  const line = (each) =>
    make(
      "a",
      { className: "job", href: address(each.out) },
      make("strong", {}, each.out),
      badge(each),
      make("span", { className: "quiet" }, each.status),
    );
  const none = make("p", { className: "empty" }, "No dataset was found in this folder.");
  show($("#job-list"), jobs, () => (jobs.length ? jobs.map(line) : none));
  show($("#recent div"), jobs, () => jobs.slice(0, 5).map(line));
  $("#recent").hidden = !jobs.length;
}

export function showJob(latest) {
  if (latest.out !== job?.out) {
    for (const table of [rows, problems, changes]) table.clear();
    $("#filter").reset();
    showTable($("#job-workers"), null);
  }
  // An update starts with a crawl, which is not in the dataset's own state.
  if (latest.site?.is_running && latest.state !== "running") {
    const status = `Refreshing the site: ${latest.site.status}`;
    Object.assign(latest, { state: "running", outcome: "running", status, share: null, error: null });
    Object.assign(latest, { can_stop: true, can_resume: false, can_repair: false });
  } else if (latest.site && latest.site.outcome !== "complete" && latest.state !== "running") {
    latest.alerts.push(`The last download of ${latest.site.url} did not reach all of the site.`);
  }
  latest.alerts.push(...(latest.site?.alerts ?? []));
  if (latest.out !== job?.out || latest.state !== job.state) showAlerts($("#download-alerts"), []);
  if (latest.out !== job?.out || !latest.can_repair) $("#repaired").hidden = true;
  job = latest;
  $("#repair").hidden = !job.can_repair;
  $("#resume").className = job.state === "complete" ? "plain" : "";
  const box = (value) => make("label", { className: "check" }, make("input", { type: "checkbox", checked: true, value }), value);
  show($("#download-columns div"), [job.out, job.columns], () => job.columns.map(box));
  $("#download-columns").hidden = !job.stored;
  $("#job-name").textContent = job.out;
  show($("#job-state"), job.outcome, () => badge(job));
  $("#job-status").textContent = job.status;
  if (job.share === null) $("#job-progress").removeAttribute("value");
  else $("#job-progress").value = job.share;
  // Both keep their places, so that a click meant for one never meets the other.
  $("#stop").disabled = !job.can_stop;
  $("#resume").disabled = !job.can_resume;
  $("#resume").textContent = job.state === "complete" ? "Update" : "Resume";
  $("#obstacle").hidden = !job.obstacle;
  show($("#obstacle"), job.obstacle, () => `This page cannot run the job again. ${job.obstacle}`);
  show($("#job-facts"), job.facts, () =>
    job.facts.flatMap(([name, text]) => [make("dt", {}, name), make("dd", {}, text)]),
  );
  showAlerts($("#job-error"), job.error ? [job.error] : []);
  showAlerts($("#job-alerts"), job.alerts);
  $("#job-spec").hidden = !job.form.spec;
  show($("#job-spec pre"), job.form.spec, () => job.form.spec ?? "");
  if (job.can_stop) showWorkers(job.out);
  else showTable($("#job-workers"), null);
  showFill($(".fill", view), job.fill, showEmpty);
  $("#downloads").hidden = !job.stored;
  $("#unnest").hidden = !job.nested.length;
  showOptions($("#unnest"), [["", "Rows as they are"], ...job.nested.map((name) => [name, `A row for each of ${name}`])]);
  $("#no-history").hidden = job.has_history;
  $(".changes", view).hidden = $("#change-notes").hidden = $("#runs").hidden = !job.has_history;
  showTables();
}

let isLoading = false;
async function showTables() {
  const version = `${job.out} ${job.version}`;
  if (isLoading || version === tablesAt) return;
  isLoading = true;
  $("#runs").selectedIndex = -1; // The latest.
  const tables = [rows, problems, ...(job.has_history ? [changes] : [])];
  const failure = (await Promise.allSettled(tables.map((each) => each.load()))).find((each) => each.reason);
  // A running job's files are unreadable for a moment while it merges them.
  if (failure && job.state !== "running") showFailure(failure.reason);
  if (!failure || job.state !== "running") tablesAt = version;
  isLoading = false;
}

async function fetchProblems(offset) {
  const kind = filter.kind.value;
  const request = { out: job.out, text: filter.text.value, offset };
  if (kind.startsWith(EMPTY)) return call("empty", { ...request, field: kind.slice(EMPTY.length) });
  const table = await call("problems", { ...request, kind });
  const all = table.kinds.reduce((sum, [each, , count]) => sum + (each === "skipped" ? 0 : count), 0);
  showOptions(filter.kind, [
    ["", `All problems (${number(all)})`],
    ...table.kinds.map(([each, label, count]) => [each, `${label} (${number(count)})`]),
    ...job.fill.filter(({ empty }) => empty).map(({ name }) => [EMPTY + name, `pages without ${name}`]),
  ]);
  $("#problem-totals").textContent = table.kinds.map(([, label, count]) => `${label}: ${number(count)}`).join(", ");
  return table;
}

async function showEmpty(name) {
  if (![...filter.kind.options].some(({ value }) => value === EMPTY + name)) {
    filter.kind.add(make("option", { value: EMPTY + name }, `pages without ${name}`));
  }
  filter.kind.value = EMPTY + name;
  filter.text.value = "";
  await problems.load(0);
  $("#filter").scrollIntoView();
}

async function fetchChanges(offset) {
  const table = await call("changes", { out: job.out, run: $("#runs").value, offset });
  showAlerts($("#change-notes"), table.notes);
  const label = (run, n) => [run, `${n === table.runs.length - 1 ? "The first run" : "Run"} of ${when(run)}`];
  if (table.runs.length) showOptions($("#runs"), table.runs.map(label));
  return { ...table, link: 1, compares: true };
}

// Asked apart and less often, since a cluster may be slow to answer.
let isAsking = false;
async function showWorkers(out) {
  if (isAsking) return;
  isAsking = true;
  // The job's own view says so if the server or the scheduler is lost.
  const table = await call("workers", { out }).catch(() => null);
  if (job.out === out && job.can_stop) showTable($("#job-workers"), table);
  setTimeout(() => (isAsking = false), WORKERS_PAUSE);
}

async function act(action, options = {}) {
  const { out } = job;
  await call(action, { out, ...options });
  const latest = await call("job", { out });
  if (job.out === out) showJob(latest);
}

const UPDATE = "Read new and changed pages, and delete the rows of pages that are gone from the source?";
on($("#stop"), "click", () => act("stop"));
on($("#resume"), "click", () => {
  const refresh = job.state === "complete" && Boolean(job.site);
  const question = refresh ? `Download what has changed on ${job.site.url}, and update the table?` : UPDATE;
  return (job.state !== "complete" || confirm(question)) && act("resume", { refresh });
});
on($("#runs"), "change", () => changes.load(0));
on($("#repair"), "click", async () => {
  const { source, out } = job.form;
  const found = await call("repair", { source, out });
  if (out !== job.out) return;
  repaired = { ...job.form, spec: found.spec, base: found.base, page: found.page };
  showAlerts($("#repaired .alerts"), found.notes);
  showTable($("#repaired .values"), { ...found.values, compares: true });
  $("#repaired pre").textContent = found.spec;
  $("#repaired").hidden = false;
  $("#repaired").scrollIntoView({ block: "nearest" });
});
on($("#open-repaired"), "click", () => inspect(repaired, repaired.page));
on($("#run-repaired"), "click", () => runAtOnce(repaired, true).then(() => ($("#repaired").hidden = true)));
on($("#edit"), "click", () => prepareStart({ ...BLANK_FORM, ...job.form }));
on($("#open-job"), "submit", () => (location.hash = address($("#open-job input").value)));

let timer = null;
$("#filter").addEventListener("submit", (event) => event.preventDefault());
$("#filter").addEventListener("input", ({ target }) => {
  clearTimeout(timer);
  const load = () => problems.load(0).catch(showFailure);
  timer = setTimeout(load, target === filter.text ? TYPING_PAUSE : 0);
});

for (const control of document.querySelectorAll("#downloads button")) {
  on(control, "click", async () => {
    const request = { out: job.out, format: control.value, unnest: $("#unnest").value };
    const ticked = [...document.querySelectorAll("#download-columns :checked")].map(({ value }) => value);
    if (!ticked.length) throw new Error("Tick a column to download.");
    if (ticked.length < job.columns.length) request.columns = ticked;
    const { ticket, name, alerts } = await call("export", request).catch((error) => {
      $("#download-columns").open = true;
      throw new Error(error.message.replace("with --column", 'under "Columns to download"'));
    });
    showAlerts($("#download-alerts"), alerts);
    make("a", { href: withToken("download", { ticket }), download: name }).click();
  });
}
