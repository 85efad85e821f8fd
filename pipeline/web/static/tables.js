// Tables, paging through them, and fill rates.

import { button, make, show } from "./common.js";

const SHOWN = 50;
export const number = (count) => count.toLocaleString("en");

// The texts with the words marked that only one of them has.
function marked(old, now) {
  const [a, b] = [old, now].map((text) => text.match(/[\p{L}\p{N}]+(?:[.,]\d+)*|./gsu) ?? []);
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      common[i][j] = a[i] === b[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const [left, right] = [[], []];
  for (let i = 0, j = 0; i < a.length || j < b.length; ) {
    if (a[i] === b[j]) left.push(a[i++]), right.push(b[j++]);
    else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) left.push(make("del", {}, a[i++]));
    else right.push(make("ins", {}, b[j++]));
  }
  return [left, right];
}

// With `open`, the cell at `table.link`, or else the first, opens that row's page or history.
export function showTable(place, table, ifEmpty = "", open = null) {
  const cell = (text) =>
    make("td", text === null ? { className: "null" } : { title: text }, text ?? "");
  const row = (texts, n) => {
    const cells = texts.map(cell);
    const [target, at] = [(table.pages ?? table.keys)?.[n], table.link ?? 0];
    if (open && target) cells[at].replaceChildren(button(texts[at] ?? "", () => open(target)));
    if (table.compares && !texts.slice(-2).includes(null)) {
      marked(...texts.slice(-2)).forEach((pieces, side) => cells.at(side - 2).replaceChildren(...pieces));
    }
    return make("tr", {}, ...cells);
  };
  show(place, [table, ifEmpty], () => {
    if (!table?.rows.length) return ifEmpty ? make("p", { className: "quiet" }, ifEmpty) : [];
    const header = make("tr", {}, ...table.header.map((name) => make("th", {}, name)));
    const body = make("tbody", {}, ...table.rows.map(row));
    return make("div", { className: "scroll" }, make("table", {}, make("thead", {}, header), body));
  });
}

// A table that says which of its rows it shows. `fetchFrom(offset)` gives them.
export function paged(place, fetchFrom, ifEmpty, openPage) {
  let offset = 0;
  let end = 0;
  let turn = 0;
  const step = (label, to) => button(label, () => load(to()), { className: "plain" });
  const back = [step("First", () => 0), step("Previous", () => offset - SHOWN)];
  const forth = [step("Next", () => offset + SHOWN), step("Last", () => end)];
  const range = make("span", { className: "range quiet grow" });
  const controls = make("div", { className: "bar pager", hidden: true }, range, ...back, ...forth);
  const body = make("div");
  place.append(body, controls);

  async function load(from = offset) {
    const mine = ++turn;
    const table = await fetchFrom(from);
    if (mine !== turn) return;
    const reach = table.reach ?? table.total;
    end = Math.max(Math.ceil(reach / SHOWN) - 1, 0) * SHOWN;
    if (from > end) return load(end);
    offset = from;
    showTable(body, table, ifEmpty, openPage);
    controls.hidden = !table.total;
    range.textContent = `${number(offset + 1)}–${number(offset + table.rows.length)} of ${number(table.total)}`;
    if (reach < table.total) range.append(`; the first ${number(reach)} can be shown here`);
    for (const each of back) Object.assign(each, { hidden: !end, disabled: !offset });
    for (const each of forth) Object.assign(each, { hidden: !end, disabled: offset === end });
  }

  function clear() {
    turn++;
    offset = 0;
    showTable(body, null);
    controls.hidden = true;
  }
  return { load, clear };
}

// For `paged`, a part of a table that is already here.
export function part({ header, rows, pages, total }, offset) {
  const cut = (list) => list?.slice(offset, offset + SHOWN);
  return { header, rows: cut(rows), pages: cut(pages), total, reach: rows.length };
}

export function showFill(place, fields, showEmpty) {
  const line = ({ name, rate, percent, empty }) =>
    make(
      "div",
      {},
      make("label", {}, make("span", {}, name), make("progress", { value: rate }), percent),
      empty ? button(`${number(empty)} empty`, () => showEmpty(name)) : "",
    );
  show(place, fields, () => fields.map(line));
}
