const interval = Number(document.body.dataset.refresh);
const notice = document.querySelector("#stale");

// patch makes shown equal to next and keeps the nodes that it can, and with them scroll positions and the focus.
// A node with a data-key is found again even if others before it have come or gone.
function patch(shown, next) {
  if (shown.isEqualNode(next)) return;
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    shown.data = next.data;
    return;
  }

  for (const name of shown.getAttributeNames()) if (!next.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of next.attributes) shown.setAttribute(name, value);

  const rest = [...shown.childNodes];
  for (const child of [...next.childNodes]) {
    const key = child.dataset?.key;
    const found = (key ? rest : rest.slice(0, 1)).findIndex(old => old.nodeName === child.nodeName && old.dataset?.key === key);
    if (found < 0) {
      shown.insertBefore(child, rest[0] ?? null);
      continue;
    }

    for (const gone of rest.splice(0, found)) gone.remove();
    patch(rest.shift(), child);
  }
  for (const gone of rest) gone.remove();
}

function say(text, kind = "") {
  notice.className = kind;
  if (notice.textContent !== text) notice.textContent = text;
}

async function refresh() {
  // A relative address would inherit a password from the page's own, and fetch refuses that.
  const address = location.origin + location.pathname + location.search;
  const response = await fetch(address, { cache: "no-store", signal: AbortSignal.timeout(Math.max(interval, 15000)) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const next = page.querySelector("main#watchbill");

  if (!next) {
    say(`These figures are no longer current: the server answers with status ${response.status}. Trying again.`);
  } else if (!getSelection().isCollapsed) {
    say("Updates are paused while text is selected.", "paused");
  } else {
    document.title = page.title;
    patch(document.querySelector("main"), next);
    say("");
  }
}

(async () => {
  for (;;) {
    await new Promise(resolve => setTimeout(resolve, interval));
    while (document.hidden) await new Promise(resolve => document.addEventListener("visibilitychange", resolve, { once: true }));
    await refresh().catch(() => say("These figures are no longer current: the server does not answer. Trying again."));
  }
})();
