// The document as markup. Open shadow trees take the place of their hosts' children, as on screen.
(() => {
  const inert = document.implementation.createHTMLDocument("");
  const shown = (node) => {
    const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    return assigned.length ? assigned : (node.shadowRoot ?? node).childNodes;
  };
  const flattened = (node) => {
    const copy = inert.importNode(node, node instanceof HTMLTemplateElement);
    if (!(node instanceof HTMLTemplateElement)) {
      for (const child of shown(node)) copy.appendChild(flattened(child));
    }
    return copy;
  };
  // What a script puts into a form control is on screen, but in no attribute.
  for (const input of document.querySelectorAll("input, textarea")) {
    if (["checkbox", "radio"].includes(input.type)) input.defaultChecked = input.checked;
    else if (input.value && input.value !== input.defaultValue) input.defaultValue = input.value;
  }
  const hasShadows = [...document.querySelectorAll("*")].some((node) => node.shadowRoot);
  const root = hasShadows ? flattened(document.documentElement) : document.documentElement;
  const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
  return doctype + root.outerHTML;
})();
