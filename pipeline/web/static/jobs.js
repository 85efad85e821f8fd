// The views that list and follow jobs.

import { inspect } from "./builder.js";
import { $, call, make, on, show, showAlerts, showFailure, showOptions } from "./common.js";
import { BLANK_FORM, address, prepareStart } from "./start.js";
import { number, paged, showFill, showTable } from "./tables.js";

const WORKERS_PAUSE = 3000;
const TYPING_PAUSE = 300;
const EMPTY = "empty:";
const OUTCOMES = { incomplete: "complete, with gaps", refused: "complete, last start refused" };
const view = $("#job-view");
const filter = $("#filter").elements;

let job = null;
let tablesAt = null; // The version of the dataset that the tables show.

const badge = ({ outcome }) => make("span", { className: `state ${outcome}` }, OUTCOMES[outcome] ?? outcome);

const rows = paged($(".sample", view), (offset) => call("rows", { out: job.out, offset }), "No rows.");
const problems = paged($(".problems", view), fetchProblems, "None.", (page) => inspect(job.form, page));
const changes = paged($(".changes", view), fetchChanges, "The last run changed nothing.");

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
}

export function showJob(latest) {
  if (latest.out !== job?.out) {
    for (const table of [rows, problems, changes]) table.clear();
    $("#filter").reset();
    showAlerts($("#download-alerts"), []);
    showTable($("#job-workers"), null);
  }
  job = latest;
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
  $(".changes", view).hidden = $("#change-notes").hidden = !job.has_history;
  showTables();
}

let isLoading = false;
async function showTables() {
  const version = `${job.out} ${job.version}`;
  if (isLoading || version === tablesAt) return;
  isLoading = true;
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
  const table = await call("changes", { out: job.out, offset });
  showAlerts($("#change-notes"), table.notes);
  return table;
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

async function act(action) {
  const { out } = job;
  await call(action, { out });
  const latest = await call("job", { out });
  if (job.out === out) showJob(latest);
}

const UPDATE = "Read new and changed pages, and delete the rows of pages that are gone from the source?";
on($("#stop"), "click", () => act("stop"));
on($("#resume"), "click", () => (job.state !== "complete" || confirm(UPDATE)) && act("resume"));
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
    const { ticket, name, alerts } = await call("export", request);
    showAlerts($("#download-alerts"), alerts);
    make("a", { href: `download?ticket=${ticket}`, download: name }).click();
  });
}
