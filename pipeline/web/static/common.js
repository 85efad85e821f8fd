// Calls to the server, and the pieces that views are made of.
// Nothing here or in the views writes markup: every text goes in as a text node.

export const $ = (selector, within = document) => within.querySelector(selector);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export async function call(name, args = {}) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(args),
  };
  const response = await fetch(`api/${name}`, request).catch(() => {
    throw new Error("The server does not answer. Jobs go on; start `pipeline serve` to see them.");
  });
  const result = await response.json();
  if (!response.ok) throw new Error(result.error);
  return result;
}

export function showError(message) {
  $("#error").textContent = message ?? "";
  $("#error").hidden = !message;
}

// Runs what the user asked for, one request of a control at a time, and shows why it failed.
export function on(control, type, action) {
  control.addEventListener(type, async (event) => {
    event.preventDefault();
    if (control.ariaBusy) return;
    control.ariaBusy = "true";
    showError(null);
    try {
      await action(event);
    } catch (error) {
      showError(error.message);
    } finally {
      control.ariaBusy = null;
    }
  });
}

export function offer(list, values) {
  show(list, values, () => values.map((value) => make("option", { value })));
}

// Redraws only what changed, so that polling keeps the user's scroll position and selection.
const drawn = new WeakMap();
export function show(place, data, draw) {
  const key = JSON.stringify(data);
  if (drawn.get(place) !== key) place.replaceChildren(...[draw()].flat());
  drawn.set(place, key);
}

export function showTable(place, table, ifEmpty = "") {
  const cell = (text) =>
    make("td", text === null ? { className: "null" } : { title: text }, text ?? "");
  show(place, table, () => {
    if (!table?.rows.length) return ifEmpty ? make("p", { className: "quiet" }, ifEmpty) : [];
    const header = make("tr", {}, ...table.header.map((name) => make("th", {}, name)));
    const rows = table.rows.map((row) => make("tr", {}, ...row.map(cell)));
    const body = make("table", {}, make("thead", {}, header), make("tbody", {}, ...rows));
    return make("div", { className: "scroll" }, body);
  });
}

export function showFill(place, fields) {
  show(place, fields, () =>
    fields.map(({ name, rate, percent }) =>
      make("label", {}, make("span", {}, name), make("progress", { value: rate }), percent),
    ),
  );
}

export function showAlerts(place, alerts) {
  show(place, alerts, () => alerts.map((text) => make("p", {}, text)));
}
