// This function adds a style to the page, and returns what a reader would then find wrong.
style => {
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(style);
  document.adoptedStyleSheets = [sheet];

  const faults = new Set();
  const root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) faults.add(`the page scrolls sideways: ${root.scrollWidth}px in ${root.clientWidth}px`);

  const known = `main, header, footer, nav, section, div, p, span, h1, h2, h3, time, a, pre, ul, ol, li, figure, figcaption, body > script,
    table, thead, tbody, tr, th, td, th small, th button, input[type=search], header > form, header > form > input, figure svg, svg :is(path, rect, circle, text)`;
  for (const element of document.body.querySelectorAll("*")) {
    const hasHandler = element.getAttributeNames().some(name => name.startsWith("on"));
    if (hasHandler || !element.matches(known)) faults.add(`injected markup: ${element.cloneNode().outerHTML}`);
  }

  const channels = colour => colour.match(/[\d.]+/g).map(Number);
  const luminance = colour => {
    const [red, green, blue] = channels(colour).map(c => c / 255).map(c => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const background = element => {
    if (!element) return "rgb(255, 255, 255)";
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour)[3] === 0 ? background(element.parentElement) : colour;
  };

  // Each line of text in a chart, with its box.
  const lines = [];
  for (const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT); walker.nextNode(); ) {
    const node = walker.currentNode, element = node.parentElement, text = JSON.stringify(node.data.slice(0, 40));
    if (!node.data.trim() || !element.checkVisibility({ visibilityProperty: true })) continue;

    const { fontSize, color, fill } = getComputedStyle(element);
    const drawn = element instanceof SVGElement;
    const size = parseFloat(fontSize) * (drawn ? element.getScreenCTM().a : 1);
    if (size < 11) faults.add(`too small: ${text} is ${size.toFixed(1)}px`);

    // WCAG's level AA.
    const [a, b] = [drawn ? fill : color, background(element)].map(colour => luminance(colour) + 0.05);
    if (Math.max(a / b, b / a) < 4.5) faults.add(`too little contrast: ${text}`);

    const figure = element.closest("figure"), range = document.createRange();
    range.selectNode(node);
    if (figure) lines.push(...[...(drawn ? element : range).getClientRects()].map(box => ({ figure, element, text, box })));
  }

  const slack = 1;
  const overlap = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > slack && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > slack;
  const within = (a, b) => a.left >= b.left - slack && a.right <= b.right + slack && a.top >= b.top - slack && a.bottom <= b.bottom + slack;

  for (const { figure, element, text, box } of lines) {
    for (const other of lines) {
      if (other.element !== element && overlap(box, other.box)) faults.add(`text overlaps text: ${[text, other.text].sort().join(" and ")}`);
    }

    for (const mark of figure.querySelectorAll(".bar, circle, .plot > svg")) {
      if (!mark.contains(element) && overlap(box, mark.getBoundingClientRect())) faults.add(`text overlaps a mark: ${text}`);
    }

    for (let frame = element; figure.contains(frame); frame = frame.parentElement) {
      const clips = frame === figure || getComputedStyle(frame).overflow !== "visible";
      if (clips && !within(box, frame.getBoundingClientRect())) faults.add(`clipped: ${text}`);
    }
  }

  return [...faults].slice(0, 10);
}
