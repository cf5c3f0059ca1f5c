// The server renders each view at /view/PATH. This script fetches a view with the lab's key,
// inserts it into the page, and long-polls it while it has the data-live attribute.
const main = document.getElementById("main");
const toast = document.getElementById("toast");
const queryAll = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const getCurrentPath = () => location.pathname + location.search;
let shownPath = "";
let activeRequest = new AbortController();

function storeKeyFromURL() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key) {
    localStorage.setItem("key", key);
    history.replaceState(null, "", getCurrentPath());
  }
  return key;
}

async function fetchView(path, options) {
  const response = await fetch("/view" + path, { ...options, headers: { Authorization: "Bearer " + localStorage.getItem("key") } });
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  const view = template.content.firstElementChild ?? Object.assign(document.createElement("p"), { textContent: template.innerHTML });
  return { response, view };
}

// preserveViewState calls updateDOM, then restores the focus and the <details> elements that the user toggled.
function preserveViewState(updateDOM) {
  const focusedID = document.activeElement.id;
  const toggledDetails = queryAll("details[id][data-toggled]").map((d) => [d.id, d.open]);
  updateDOM();
  for (const [id, open] of toggledDetails) {
    const details = document.getElementById(id);
    if (details) [details.open, details.dataset.toggled] = [open, ""];
  }
  document.getElementById(focusedID)?.focus({ preventScroll: true });
}

function announceHeading() {
  const heading = main.querySelector("h1")?.textContent ?? "";
  const announcement = document.getElementById("announcement");
  if (announcement.textContent !== heading) announcement.textContent = heading;
  document.title = heading + " · Proven lab";
}

function showView(view, path) {
  const isSamePage = main.firstElementChild?.dataset.page === view.dataset.page;
  if (path !== shownPath) queryAll("[data-toggled]").forEach((d) => delete d.dataset.toggled);
  preserveViewState(() => main.replaceChildren(view));
  if (shownPath && document.activeElement === document.body) main.focus({ preventScroll: true });
  if (path !== shownPath) scrollTo(0, 0);
  // In a narrow window the run panel is below the form, so scroll to it.
  if (path !== shownPath && isSamePage && main.querySelector(".run-panel")?.offsetTop > innerHeight / 2) main.querySelector(".run-panel").scrollIntoView();
  document.getElementById(location.hash.slice(1))?.scrollIntoView();
  shownPath = path;
  queryAll("nav a").forEach((a) => (a.ariaCurrent = a.dataset.page === view.dataset.page || a.pathname === location.pathname ? "page" : null));
  announceHeading();
}

async function pollView(view, signal) {
  while (view.dataset.live) {
    const query = new URLSearchParams(view.dataset.query);
    query.set("seen", view.dataset.live);
    await new Promise((resolve) => setTimeout(resolve, 100));
    const next = await fetchView(location.pathname + "?" + query, { signal });
    if (!next.response.ok) return showView(next.view, shownPath);
    view = next.view;
    preserveViewState(() => queryAll("[data-live-region]", view).forEach((part) => document.getElementById(part.id).replaceWith(part)));
    announceHeading();
  }
}

function showErrorToast(...nodes) {
  toast.replaceChildren(...nodes);
  toast.hidden = false;
}

// loadView shows the view at path. If body is given, it posts body to path and shows the response.
async function loadView(path, body) {
  const request = new AbortController();
  toast.hidden = true;
  if (!body) {
    activeRequest.abort();
    activeRequest = request;
  }
  const initiatingRequest = activeRequest;
  main.ariaBusy = "true";
  try {
    const { response, view } = await fetchView(path, { method: body ? "POST" : "GET", body, signal: request.signal });
    if (body && !response.ok) return showErrorToast(view.querySelector(".error-message") ?? view);
    if (body && initiatingRequest !== activeRequest) return; // The user has navigated elsewhere.
    if (body) activeRequest.abort();
    activeRequest = request;
    const next = response.redirected ? response.url.slice((location.origin + "/view").length) : getCurrentPath();
    if (next !== getCurrentPath()) history.pushState(null, "", next);
    showView(view, next);
    main.ariaBusy = null;
    await pollView(view, request.signal);
  } catch (error) {
    if (error.name !== "AbortError") showErrorToast("The lab is not responding. Start proven lab again, and open the link that it prints.");
  } finally {
    if (!request.signal.aborted) main.ariaBusy = null;
  }
}

function navigateTo(path) {
  if (path !== getCurrentPath()) history.pushState(null, "", path);
  loadView(getCurrentPath());
}

addEventListener("click", (event) => {
  event.target.closest("summary")?.parentElement.setAttribute("data-toggled", "");
  const path = event.target.closest("a")?.getAttribute("href");
  if (path?.startsWith("/") && !path.startsWith(getCurrentPath() + "#") && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    navigateTo(path);
  }
});

addEventListener("submit", (event) => {
  event.preventDefault();
  const fields = new URLSearchParams(new FormData(event.target, event.submitter));
  const path = event.submitter?.getAttribute("formaction") ?? event.target.getAttribute("action");
  if (event.target.getAttribute("method") === "post") loadView(path, fields);
  else navigateTo(path + "?" + fields);
});

addEventListener("change", (event) => event.target.matches("select") && event.target.form.requestSubmit());
addEventListener("popstate", () => (storeKeyFromURL() || getCurrentPath() !== shownPath) && loadView(getCurrentPath()));

// findAdjacent returns the item at offset (1 or -1) from the one that matches isCurrent, wrapping around.
function findAdjacent(items, isCurrent, offset) {
  const index = items.findIndex(isCurrent);
  return items.at(index < 0 ? Math.min(offset, 0) : (index + offset) % items.length);
}

addEventListener("keydown", (event) => {
  if (event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph")) || event.target.matches("select")) return;
  const offset = { j: 1, k: -1, "]": 1, "[": -1 }[event.key];
  if (event.key === "Escape") toast.hidden = true;
  else if (event.key === "s") main.querySelector("[name=sample]:checked")?.focus();
  else if (event.key === "j" || event.key === "k") {
    const card = findAdjacent(queryAll(".card", main).filter((c) => c.checkVisibility()), (c) => c.contains(document.activeElement), offset);
    card?.setAttribute("tabindex", "-1");
    card?.focus();
  } else if (offset) findAdjacent(queryAll("nav a"), (a) => a.ariaCurrent, offset).click();
  else if (!event.repeat) queryAll("[data-key]").find((control) => control.dataset.key === event.key)?.click();
});

const rootStyle = document.documentElement.style;
rootStyle.colorScheme = localStorage.getItem("theme") ?? "";
document.getElementById("theme").addEventListener("click", () => {
  const [systemTheme, oppositeTheme] = matchMedia("(prefers-color-scheme: dark)").matches ? ["dark", "light"] : ["light", "dark"];
  rootStyle.colorScheme = (rootStyle.colorScheme || systemTheme) === systemTheme ? oppositeTheme : "";
  localStorage.setItem("theme", rootStyle.colorScheme);
});

storeKeyFromURL();
loadView(getCurrentPath());
