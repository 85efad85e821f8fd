// The spec as a list of columns, each with its tick, name, type and fill rate.

import { $, about, button, make, on, showOptions } from "./common.js";
import { edit } from "./editor.js";
import { number } from "./tables.js";

const TYPE_LABELS = { str: "text", int: "integer", float: "number", bool: "yes or no", url: "link", text: "long text" };
const DAY_ORDERS = [
  ["date %d/%m/%Y", "date, 31/12/2025"],
  ["date %m/%d/%Y", "date, 12/31/2025"],
];

function typeControl({ name, type, format, many, nested }, retype) {
  const select = make("select", { ariaLabel: `Type: ${name}`, disabled: nested });
  const label = (each) => (TYPE_LABELS[each] ?? each) + (many ? " list" : "");
  const types = about.types.flatMap((each) => [[each, label(each)], ...(each === "date" ? DAY_ORDERS : [])]);
  showOptions(select, nested ? [[type, "table"]] : types);
  const value = DAY_ORDERS.some(([each]) => each === `${type} ${format}`) ? `${type} ${format}` : type;
  select.value = value;
  on(select, "change", async () => {
    const [chosen, itsFormat = ""] = select.value.split(" ");
    await retype(name, chosen, itsFormat).catch((error) => {
      select.value = value;
      throw error;
    });
  });
  return select;
}

function health(name, previewed, actions) {
  const { percent, empty } = previewed.fill.find((each) => each.name === name) ?? {};
  const wrong = previewed.problems.rows.filter(([, field]) => field === name);
  const open = () => actions.openEmpty(name);
  if (wrong.length) {
    const title = `"${wrong[0][4]}": ${wrong[0][3]}`;
    return button(`${number(wrong.length)} unreadable`, open, { className: "link wrong", title });
  }
  if (empty) return button(`${number(empty)} empty`, open, { title: `${percent} filled. Open a page that lacks it` });
  return make("span", { className: "quiet" }, percent ?? "");
}

function line(column, previewed, actions) {
  const { name, own, ticked } = column;
  const tick = make("input", { type: "checkbox", checked: ticked, disabled: !own, ariaLabel: `Keep: ${name}` });
  const box = make("input", { className: "name", value: name, title: name, disabled: !own || !ticked, ariaLabel: `Name: ${name}` });
  const undone = (error) => {
    [tick.checked, box.value] = [ticked, name];
    throw error;
  };
  on(tick, "change", () => edit("tick", { name, ticked: tick.checked }).catch(undone));
  on(box, "change", () => edit("rename", { name, new_name: box.value }).catch(undone));
  const item = make("li", { className: ticked ? "" : "unticked" }, tick, box);
  if (!ticked) return item;
  const example = (previewed && actions.example(name)) ?? "";
  const again = { className: "link again", title: "Pick again", ariaLabel: `Pick again: ${name}`, disabled: !own };
  item.append(
    typeControl(column, actions.retype),
    make("span", { className: "example", title: example }, example),
    previewed ? health(name, previewed, actions) : "",
    button("↻", () => actions.again(name), again),
  );
  for (const type of ["mouseenter", "focusin"]) item.addEventListener(type, () => actions.mark(name));
  for (const type of ["mouseleave", "focusout"]) item.addEventListener(type, () => actions.mark(null));
  return item;
}

export function showColumns({ columns }, previewed, actions) {
  const list = $("#fields");
  const active = list.contains(document.activeElement) ? document.activeElement : null;
  // A name that is being typed would be sent, half done, as its box goes.
  if (active?.matches(".name") && active.value !== active.title && columns.some(({ name }) => name === active.title)) return;
  const lines = columns.map((column) => line(column, previewed, actions));
  list.replaceChildren(...(lines.length ? lines : [make("li", { className: "empty" }, "No columns yet.")]));
  const controls = [...list.querySelectorAll("[aria-label]")];
  if (active) controls.find((each) => each.ariaLabel === active.ariaLabel)?.focus({ preventScroll: true });
}

export function showTracking({ columns, settings, has_rows: hasRows }) {
  const plain = columns.filter(({ ticked, many, nested }) => ticked && !many && !nested);
  const keys = [...plain.map(({ name }) => [name]), ...(hasRows ? [] : [["_path"]]), [settings.key ?? []].flat()];
  const names = [...new Set(keys.filter((key) => key.length).map((key) => JSON.stringify(key)))];
  const label = (key) => `Track changes by ${JSON.parse(key).join(" and ").replace("_path", "page")}`;
  showOptions($("#tracking"), [["", "Do not track changes"], ...names.map((key) => [key, label(key)])]);
  $("#tracking").value = /^(true|yes|on)$/i.test(settings.history) ? JSON.stringify(keys.at(-1)) : "";
}

on($("#tracking"), "change", ({ target: { value } }) =>
  edit("settle", { settings: value ? { key: JSON.parse(value), history: true } : { history: null } }),
);
