// Finding, in the frame of a saved page, the element that the user means.
// No script runs in the frame. This page reads and changes it from outside.

const SEEN = { opacityProperty: true, visibilityProperty: true };
const IN_FLOW = {
  position: "static",
  transform: "none",
  translate: "none",
  height: "auto",
  "min-height": "0",
  "max-width": "100%",
};

const contains = (box, x, y) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom;

// The boxes of the text that stands directly in an element.
function textBoxes(element) {
  const range = element.ownerDocument.createRange();
  return [...element.childNodes]
    .filter((node) => node.nodeType === Node.TEXT_NODE && node.data.trim())
    .flatMap((node) => (range.selectNodeContents(node), [...range.getClientRects()]));
}

// The text under the pointer, even below something transparent. Or else an image, or a box.
export function elementAt({ target, clientX: x, clientY: y }) {
  const stack = target.ownerDocument.elementsFromPoint(x, y).filter((each) => each.checkVisibility(SEEN));
  const hasText = (each) => textBoxes(each).some((box) => contains(box, x, y));
  return stack.find(hasText) ?? stack.find((each) => each.localName === "img") ?? target;
}

// Of an element with several labelled facts, as in "<b>Date</b>: May <b>Place</b>: Oslo", the one under the pointer.
export function factAt(element, { clientX: x, clientY: y }) {
  const isFact = (node) =>
    node.nodeType === Node.TEXT_NODE &&
    node.previousSibling?.nodeType === Node.ELEMENT_NODE &&
    (/^\s*:/.test(node.data) || /:\s*$/.test(node.previousSibling.textContent));
  const facts = [...element.childNodes].filter(isFact);
  const range = element.ownerDocument.createRange();
  const isUnder = (node) => (range.selectNodeContents(node), [...range.getClientRects()].some((box) => contains(box, x, y)));
  return facts.length > 1 ? (facts.find(isUnder)?.data.replace(/^\s*:/, "").trim() ?? "") : "";
}

// No script will ever close a cookie notice or a menu. What lies over other text moves into the
// page's flow, where it can still be picked, and a mere backdrop goes.
export function uncover(page) {
  const elements = [...page.querySelectorAll("body [data-n]")];
  const placed = (position) => elements.filter((each) => getComputedStyle(each).position === position);
  const move = (layer) => {
    const isBackdrop = !layer.textContent.trim() && !layer.matches("img, :has(img)");
    for (const [name, value] of Object.entries(isBackdrop ? { display: "none" } : IN_FLOW)) {
      layer.style.setProperty(name, value, "important");
    }
  };
  placed("fixed").forEach(move);
  for (const each of placed("sticky")) each.style.setProperty("position", "static", "important");
  // A layer that has moved may bring the layers inside it over something else.
  for (let round = 0; round < 3; round++) {
    const texts = elements
      .filter((each) => each.checkVisibility(SEEN))
      .flatMap((element) => textBoxes(element).map((box) => ({ element, box })));
    const covers = placed("absolute").filter((layer) => {
      const area = layer.getBoundingClientRect();
      const isUnder = ({ element, box }) =>
        contains(area, box.x + box.width / 2, box.y + box.height / 2) && !layer.contains(element);
      // A thin one is a line through an old price, or text for screen readers.
      return Math.min(area.width, area.height) > 4 && layer.checkVisibility() && texts.some(isUnder);
    });
    if (!covers.length) return;
    covers.forEach(move);
  }
}

// The page's own heading: the first-level one that its title repeats, or the longest text that it
// repeats, or any first-level one.
export function headingOf(page) {
  const text = (element) => element.textContent.replace(/\s+/g, " ").trim();
  const shown = (selector) => [...page.querySelectorAll(selector)].filter((each) => each.checkVisibility() && text(each));
  const inTitle = (selector) =>
    shown(selector)
      .filter((each) => page.title.includes(text(each)))
      .sort((a, b) => text(b).length - text(a).length)[0];
  const longest = inTitle("body :not(a, a *, :has(*))");
  return inTitle("h1") ?? (longest && text(longest).length > page.title.length / 3 ? longest : shown("h1")[0]);
}

// The innermost shown elements that hold a text, and whether it is only a part of theirs.
export function holding(page, text) {
  const plain = (words) => words.replace(/\s+/g, " ").trim().toLowerCase();
  const wanted = plain(text);
  const holds = (element) => plain(`${element.alt ?? ""} ${element.textContent}`).includes(wanted);
  return [...page.querySelectorAll("body [data-n]")]
    .filter((each) => each.checkVisibility() && holds(each) && ![...each.children].some(holds))
    .map((element) => ({
      element,
      isPart: element.localName !== "img" && plain(element.textContent) !== wanted,
    }));
}
