// The form that starts a job. It names either a spec file or a text, never both.

import { $, call, keep, on, showFailure } from "./common.js";
import { number } from "./tables.js";

const form = $("#start").elements;
const KEPT = ["source", "spec_file", "base", "spec", "typed", "out", "workers", "cluster"];
const store = keep("start", Object.fromEntries(KEPT.map((name) => [name, form[name]])));

export const BLANK_FORM = Object.fromEntries(KEPT.map((name) => [name, ""]));
export const address = (out) => `#job/${encodeURIComponent(out)}`;

// `typed` is set while the box holds text that no file or job has.
const mayReplace = (spec) =>
  !form.typed.value ||
  !form.spec.value.trim() ||
  form.spec.value === spec ||
  confirm("Replace the spec that you typed in the job's form? It is not saved anywhere.");

export function prepareStart(values) {
  if (mayReplace(values.spec)) {
    for (const [name, value] of Object.entries({ ...values, typed: "" })) form[name].value = value;
  }
  form.overwrite.checked = form.allow_shrink.checked = false;
  store();
  location.hash = "#start";
}

// The job reads the file itself. This only shows what is in it now.
export async function showSpecFile() {
  const file = form.spec_file.value;
  if (!file.trim()) return;
  const { spec } = await call("load", { file });
  if (file !== form.spec_file.value) return;
  if (mayReplace(spec)) {
    form.spec.value = spec;
    form.base.value = file;
    form.typed.value = "";
  } else {
    form.spec_file.value = "";
  }
  store();
}

async function mayOverwrite(out) {
  const { stored } = await call("job", { out }).catch(() => ({}));
  return !stored || confirm(`Replace the ${number(stored)} rows in ${out}? They stay until the new ones are complete.`);
}

// Runs a spec with no further questions, unless that would replace a table. True if it started.
export async function runAtOnce(values, isAgreed = false) {
  const { source, out, spec, base, workers, cluster = "" } = values;
  const { stored } = await call("job", { out }).catch(() => ({}));
  if (!isAgreed && !(await mayOverwrite(out))) return prepareStart(values);
  const request = { source, out, spec, spec_file: base, workers: workers || null, cluster, overwrite: Boolean(stored) };
  location.hash = address((await call("start", request)).out);
  return true;
}

on(form.spec_file, "change", showSpecFile);
addEventListener("focus", () => location.hash === "#start" && showSpecFile().catch(showFailure));
// Paths in the edited text stay relative to the file, which `base` keeps.
form.spec.addEventListener("input", () => {
  form.spec_file.value = "";
  form.typed.value = "yes";
});

on($("#start"), "submit", async () => {
  if (form.typed.value && form.spec_file.value.trim()) {
    await showSpecFile();
    if (!form.spec_file.value) return; // The user kept the text, and did not ask to run it.
  }
  if (form.overwrite.checked && !(await mayOverwrite(form.out.value))) return;
  const file = form.spec_file.value.trim();
  if (!file && !form.spec.value) throw new Error("Name a spec file, or write a spec.");
  const { out } = await call("start", {
    source: form.source.value,
    out: form.out.value,
    spec: file ? "" : form.spec.value,
    spec_file: file || form.base.value,
    workers: form.workers.value ? Number(form.workers.value) : null,
    cluster: form.cluster.value,
    overwrite: form.overwrite.checked,
    allow_shrink: form.allow_shrink.checked,
  });
  form.overwrite.checked = form.allow_shrink.checked = false;
  form.typed.value = "";
  location.hash = address(out);
});
