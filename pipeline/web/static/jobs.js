// The views that start, list and follow jobs.

import { $, call, make, on, show, showAlerts, showFill, showTable } from "./common.js";

const form = $("#start").elements;
const WORKERS_PAUSE = 3000;
const view = $("#job-view");

const address = (out) => `#job/${encodeURIComponent(out)}`;
const badge = (state) => make("span", { className: `state ${state}` }, state);

export function prepareStart(draft) {
  for (const [name, value] of Object.entries(draft)) form[name].value = value;
}

export function showJobs(jobs) {
  const line = ({ out, state, status }) =>
    make(
      "a",
      { className: "job", href: address(out) },
      make("strong", {}, out),
      badge(state),
      make("span", { className: "quiet" }, status),
    );
  const none = make("p", { className: "empty" }, "This folder holds no dataset yet.");
  show($("#job-list"), jobs, () => (jobs.length ? jobs.map(line) : none));
}

export function showJob(job) {
  const isSame = $("#job-name").textContent === job.out;
  $("#job-name").textContent = job.out;
  show($("#job-state"), job.state, () => badge(job.state));
  $("#job-status").textContent = job.status;
  if (job.share === null) $("#job-progress").removeAttribute("value");
  else $("#job-progress").value = job.share;
  $("#stop").hidden = !job.can_stop;
  $("#resume").hidden = !job.can_resume;
  $("#resume").textContent = job.state === "complete" ? "Read new pages" : "Resume";
  show($("#job-facts"), job.facts, () =>
    job.facts.flatMap(([name, text]) => [make("dt", {}, name), make("dd", {}, text)]),
  );
  showAlerts($(".alerts", view), [job.error, ...job.alerts].filter(Boolean));
  if (!isSame || !job.can_stop) showTable($("#job-workers"), null);
  if (job.can_stop) showWorkers(job.out);
  showFill($(".fill", view), job.fill);
  // A running job's files are unreadable for a moment while it merges them.
  if (job.sample || !isSame) showTable($(".sample", view), job.sample, "No rows yet.");
  if (job.problems || !isSame) showTable($(".problems", view), job.problems, "None.");
}

// Asked apart and less often, since a cluster may be slow to answer.
let isAsking = false;
async function showWorkers(out) {
  if (isAsking) return;
  isAsking = true;
  // The job's own view says so if the server or the scheduler is lost.
  const table = await call("workers", { out }).catch(() => null);
  if ($("#job-name").textContent === out && !$("#stop").hidden) showTable($("#job-workers"), table);
  setTimeout(() => (isAsking = false), WORKERS_PAUSE);
}

on(form.spec_file, "change", async () => {
  const file = form.spec_file.value;
  if (file) form.spec.value = (await call("load", { file })).spec;
});

on($("#start"), "submit", async () => {
  const { out } = await call("start", {
    source: form.source.value,
    out: form.out.value,
    spec: form.spec.value,
    spec_file: form.spec_file.value,
    workers: form.workers.value ? Number(form.workers.value) : null,
    cluster: form.cluster.value,
    overwrite: form.overwrite.checked,
  });
  form.overwrite.checked = false;
  location.hash = address(out);
});

for (const action of ["stop", "resume"]) {
  on($(`#${action}`), "click", async () => {
    const out = $("#job-name").textContent;
    await call(action, { out });
    showJob(await call("job", { out }));
  });
}
