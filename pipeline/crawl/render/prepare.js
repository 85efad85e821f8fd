// Runs before a page's own scripts.
if (window === top) {
  // These two outlive the page that the tab showed before.
  window.name = "";
  try { sessionStorage.clear(); } catch {} // The blank page has none.

  // A page that leaves for another would be saved half parsed, or not at all.
  window.navigation?.addEventListener("navigate", (event) => {
    if (!event.destination.sameDocument) event.preventDefault();
  });
  window.addEventListener("submit", (event) => event.preventDefault());
  HTMLFormElement.prototype.submit = history.back = history.forward = history.go = () => {};

  // Real frames do not follow the page's clock, so an animation would be saved halfway.
  const later = setTimeout.bind(window);
  window.requestAnimationFrame = (draw) => later(() => draw(performance.now()), 50);
  window.cancelAnimationFrame = clearTimeout.bind(window);
}
