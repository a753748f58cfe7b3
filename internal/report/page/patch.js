// patch.js makes the page equal to a newer one. It changes only the nodes that
// differ, so the reader keeps scroll position, selection and focus.

// patchPage reports whether it left any selected text as it was.
function patchPage(page, next) {
  const selection = getSelection();
  const selected = selection.isCollapsed ? null : selection.getRangeAt(0);
  // Selected text stays, so that it can be copied. But it must never hide a new verdict.
  const held = verdicts(page) === verdicts(next) ? selected : null;
  let outdated = false;

  // A range also "intersects" a text node that it only touches at its end.
  const isHeld = (node) => held?.intersectsNode(node) &&
    !(held.endContainer === node && held.endOffset === 0) &&
    !(held.startContainer === node && held.startOffset === node.length);
  // Moving a node would drop the selection or the focus that is inside it.
  const isPinned = (node) => selected?.intersectsNode(node) || node.contains(document.activeElement);

  function patch(node, wanted) {
    if (node.nodeType !== Node.ELEMENT_NODE) {
      if (node.data === wanted.data) return;
      if (isHeld(node)) outdated = true;
      else node.data = wanted.data;
      return;
    }
    for (const name of node.getAttributeNames()) {
      if (!wanted.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    patchChildren(node, wanted);
  }

  function patchChildren(parent, wanted) {
    // Children are matched by id. Those without one are matched in order, by tag.
    const key = (node) => node.id || node.nodeName;
    const unused = new Map();
    for (const child of parent.childNodes) {
      if (!unused.has(key(child))) unused.set(key(child), []);
      unused.get(key(child)).push(child);
    }
    const children = [...wanted.childNodes].map((child) => {
      const match = unused.get(key(child))?.shift();
      if (match) patch(match, child);
      return match ?? child;
    });
    for (const child of [...unused.values()].flat()) {
      if (isHeld(child)) outdated = true;
      else child.remove();
    }
    let position = parent.firstChild;
    for (const child of children) {
      if (child === position || (child.parentNode === parent && isPinned(child))) position = child.nextSibling;
      else parent.insertBefore(child, position);
    }
  }

  const landmark = topLandmark(page);
  const top = landmark?.getBoundingClientRect().top;
  patch(page, next);
  if (landmark?.isConnected) scrollBy(0, landmark.getBoundingClientRect().top - top);
  return outdated;
}

function verdicts(page) {
  return [...page.querySelectorAll("h1, h2")].map((heading) => heading.textContent).sort().join();
}

// topLandmark returns the first block in view of the part that fills most of the screen, which is the one being read.
// At the very top of the page there is none, so that a new headline comes into view.
function topLandmark(page) {
  if (scrollY === 0) return undefined;
  const barBottom = document.getElementById("bar").getBoundingClientRect().bottom;
  const inView = (block) => {
    const { top, bottom } = block.getBoundingClientRect();
    return Math.min(bottom, innerHeight) - Math.max(top, barBottom);
  };
  // A section that is all in view is as much read as a larger one that is not. The first of equals wins.
  const attention = (part) => Math.round(20 * inView(part) / Math.min(part.offsetHeight, innerHeight - barBottom));
  const parts = [...page.querySelectorAll("#summary, section")];
  const read = parts.find((part) => part.matches(":target") && attention(part) >= 10) ?? parts.reduce((best, part) => (attention(part) > attention(best) ? part : best));
  return [...read.children].find((block) => inView(block) > 0);
}
