// Calls to the server, and the pieces that views are made of.
// Nothing here or in the views writes markup: every text goes in as a text node.

export const $ = (selector, within = document) => within.querySelector(selector);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Unlike a cookie, what is stored here never reaches a server on another port.
const given = new URLSearchParams(location.search).get("token");
if (given) localStorage.setItem("token", given);
export const withToken = (path, query) =>
  `${path}?${new URLSearchParams({ ...query, token: localStorage.getItem("token") })}`;

export async function call(name, args = {}) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `token ${localStorage.getItem("token")}` },
    body: JSON.stringify(args),
  };
  const response = await fetch(`api/${name}`, request).catch(() => {
    throw new Error("The server does not answer. Jobs go on; start `pipeline serve` to see them.");
  });
  const result = await response.json();
  if (!response.ok) throw new Error(result.error);
  return result;
}

// The served folder, the presets and the types.
export const about = await call("about").catch(() => ({ root: "", presets: [], types: [] }));

export function showError(message) {
  $("#error").textContent = message ?? "";
  $("#error").hidden = !message;
}

export const showFailure = (error) => showError(error.message);

// Runs what the user asked for, one request of a control at a time, and shows why it failed.
export function on(control, type, action) {
  control.addEventListener(type, async (event) => {
    event.preventDefault();
    // The second click of a double click would meet whatever the first one brought up.
    if (control.ariaBusy || (type === "click" && event.detail > 1)) return;
    control.ariaBusy = "true";
    showError(null);
    try {
      await action(event);
    } catch (error) {
      showFailure(error);
    } finally {
      control.ariaBusy = null;
    }
  });
}

export const chip = (label, action, isChosen = false) =>
  button(label, action, { className: "plain", title: label, ariaPressed: String(isChosen) });

export function button(label, action, properties = {}) {
  const element = make("button", { type: "button", className: "link", ...properties }, label);
  on(element, "click", action);
  return element;
}

// What is typed outlives a reload and the tab. While a tab is open, it has its own.
export function keep(name, controls) {
  const key = `${name} ${about.root}`;
  const values = JSON.parse(sessionStorage.getItem(key) ?? localStorage.getItem(key)) ?? {};
  for (const [each, control] of Object.entries(controls)) control.value = values[each] ?? "";
  let last = JSON.stringify(values);
  const store = () => {
    const pairs = Object.entries(controls).map(([each, control]) => [each, control.value]);
    const text = JSON.stringify(Object.fromEntries(pairs.filter(([, value]) => value)));
    if (text !== last) for (const storage of [sessionStorage, localStorage]) storage.setItem(key, text);
    last = text;
  };
  for (const type of ["input", "pagehide", "hashchange"]) addEventListener(type, store);
  return store;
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

export function showAlerts(place, alerts) {
  show(place, alerts, () => alerts.map((text) => make("p", {}, text)));
}

// Fills a <select> from [value, label] pairs, and keeps the choice if it is still there.
export function showOptions(select, options) {
  const chosen = select.value;
  show(select, options, () => options.map(([value, label]) => make("option", { value }, label)));
  select.value = options.some(([value]) => value === chosen) ? chosen : options[0][0];
}
