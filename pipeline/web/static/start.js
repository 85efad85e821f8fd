// The form that starts a job. It names either a spec file or a text, never both.

import { $, call, keep, on, showFailure } from "./common.js";
import { number } from "./tables.js";

const form = $("#start").elements;
const KEPT = ["source", "spec_file", "base", "spec", "out", "workers", "cluster"];
const store = keep("start", Object.fromEntries(KEPT.map((name) => [name, form[name]])));

export const BLANK_FORM = Object.fromEntries(KEPT.map((name) => [name, ""]));
export const address = (out) => `#job/${encodeURIComponent(out)}`;

export function prepareStart(values) {
  for (const [name, value] of Object.entries(values)) form[name].value = value;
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
  form.spec.value = spec;
  form.base.value = file;
}

async function mayOverwrite(out) {
  const { stored } = await call("job", { out }).catch(() => ({}));
  return !stored || confirm(`Replace the ${number(stored)} rows in ${out}? They stay until the new ones are complete.`);
}

on(form.spec_file, "change", showSpecFile);
addEventListener("focus", () => location.hash === "#start" && showSpecFile().catch(showFailure));
// Paths in the edited text stay relative to the file, which `base` keeps.
form.spec.addEventListener("input", () => (form.spec_file.value = ""));

on($("#start"), "submit", async () => {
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
  location.hash = address(out);
});
