// Keeps a page current: fetches it again, and replaces each element with `data-live` whose content has changed.

const PAUSE_MS = 1000;
const TIMEOUT_MS = 10000;

/** What the server last sent for each live element. The element itself may have been opened or typed in. */
const sent = new Map([...document.querySelectorAll("[data-live]")].map((live) => [live.id, live.innerHTML]));

/**
 * A selector that finds the same control in a fresh copy of the page.
 * @param {Element} control
 * @returns {string}
 */
function selectorOf(control) {
  return control.id ? `#${CSS.escape(control.id)}` : `[href="${CSS.escape(control.getAttribute("href") ?? "")}"]`;
}

/**
 * Replaces an element's content, keeping the focus and the selected option.
 * @param {Element} live
 * @param {Element} fresh
 * @returns {void}
 */
function replace(live, fresh) {
  const focused = document.activeElement;
  const hadFocus = focused !== null && focused !== live && live.contains(focused);
  const choice = live instanceof HTMLSelectElement ? live.value : null;
  live.replaceChildren(...fresh.childNodes);
  if (live instanceof HTMLSelectElement) {
    const option = [...live.options].find((option) => option.value === choice);
    // If the chosen option is gone, nothing is selected, so that a run cannot start on the wrong bench.
    live.selectedIndex = option?.index ?? (choice ? -1 : 0);
  }
  const next = hadFocus ? live.querySelector(selectorOf(focused)) : null;
  const wanted = next ?? (document.activeElement === document.body ? live.querySelector("[autofocus]") : null);
  if (wanted instanceof HTMLElement) {
    wanted.focus({ preventScroll: true });
  }
}

/** @returns {Promise<void>} */
async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.redirected) {
    location.assign(response.url);
    return;
  }
  if (!response.ok) {
    throw new Error(response.statusText);
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const [id, content] of sent) {
    const live = document.getElementById(id);
    const fresh = page.getElementById(id);
    if (live && fresh && fresh.innerHTML !== content) {
      sent.set(id, fresh.innerHTML);
      replace(live, fresh);
    }
    if (!fresh?.hasAttribute("data-live")) {
      sent.delete(id);
    }
  }
}

/** @returns {Promise<void>} */
async function keepCurrent() {
  while (sent.size > 0) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    if (!document.hidden) {
      const answered = await refresh().then(() => true, () => false);
      document.getElementById("stale")?.toggleAttribute("hidden", answered);
    }
  }
}

void keepCurrent();
