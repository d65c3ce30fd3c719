// Every page works without this script. With it, a `data-live` page follows the server, and a
// `data-steer` form is sent without leaving the page.
const POLL_MS = 3000;
const PAGE_TIMEOUT_MS = 8000;
const PIECE_TIMEOUT_MS = 30000; // git reads a large file from its start for each piece
const ACTION_TIMEOUT_MS = 30000; // the server waits 20 s for a run to take a command
const CLOCKS = {
  time: { timeStyle: "medium", hourCycle: "h23" },
  date: { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
};
const $ = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const main = $("main");
let stream, refreshing, stale, outcomeTimer;
let heardAt = new Date();

function localize(root) {
  for (const time of all("time[data-clock]", root)) {
    time.textContent = new Date(time.dateTime).toLocaleString([], CLOCKS[time.dataset.clock]);
  }
}

// Changes only what differs, so that what the reader has selected, typed, opened or focused stays.
function patch(node, fresh) {
  if (node.isEqualNode(fresh) || node.dataset?.keep !== undefined) return;
  if (node.nodeType !== Node.ELEMENT_NODE) return void (node.nodeValue = fresh.nodeValue);
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || node.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) node.setAttribute(name, fresh.getAttribute(name));
    else node.removeAttribute(name);
  }
  patchChildren(node, [...fresh.childNodes]);
}

// Children are paired by id where they have one, and otherwise in order.
function patchChildren(parent, wanted) {
  const ids = new Set(wanted.map((child) => child.id));
  const byId = new Map();
  for (const child of [...parent.children].filter((child) => child.id)) {
    if (ids.has(child.id)) byId.set(child.id, child);
    else child.remove();
  }
  let next = parent.firstChild;
  const dropNext = () => {
    const dropped = next;
    next = next.nextSibling;
    dropped.remove();
  };
  for (const fresh of wanted) {
    while (fresh.nodeType === Node.ELEMENT_NODE && next?.nodeType === Node.TEXT_NODE) dropNext();
    const inOrder = next && !next.id && next.nodeName === fresh.nodeName ? next : null;
    const old = fresh.id ? byId.get(fresh.id) : inOrder;
    byId.delete(fresh.id);
    while (old && next !== old && !next.id) dropNext();
    if (old && old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? fresh, next);
    if (old) patch(old, fresh);
  }
  while (next) dropNext();
}

async function fetchPage(url, timeout) {
  const response = await fetch(url, { signal: AbortSignal.timeout(timeout) });
  if (response.status >= 500) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  localize(page);
  return page;
}

async function update() {
  const page = await fetchPage(location.href, PAGE_TIMEOUT_MS);
  const fresh = $("main", page);
  if (!fresh) throw new Error("Something other than the server answered.");
  if (!("live" in fresh.dataset)) return location.replace(location.href.split("#")[0]); // signed out, or pruned
  const focused = document.activeElement;
  document.title = page.title;
  patch(main, fresh);
  if (document.activeElement !== focused) focused.focus({ preventScroll: true });
}

function showConnection(reached) {
  const banner = $("#offline");
  if (reached && (!banner.hidden || stream?.readyState === EventSource.CLOSED)) follow();
  if (reached) heardAt = new Date();
  const time = heardAt.toLocaleString([], CLOCKS.time);
  banner.hidden = reached;
  banner.textContent = reached ? "" : `The server does not answer. This page is as of ${time}. Trying again…`;
}

// A burst of events costs two requests, however long it is.
async function refresh() {
  stale = true;
  if (refreshing || document.hidden) return;
  refreshing = true;
  while (stale) {
    stale = false;
    showConnection(await update().then(() => true, () => false));
    await new Promise((resume) => setTimeout(resume, 400));
  }
  refreshing = false;
}

// A hidden tab gives up its stream, since a browser has only six connections for a host.
function follow() {
  stream?.close();
  if (document.hidden || !main.dataset.events) return;
  stream = new EventSource(`${main.dataset.events}?after=${main.dataset.after}`);
  stream.onmessage = refresh;
}

function showOutcome(text, done) {
  const outcome = Object.assign($("#outcome"), { textContent: text, className: done ? "good" : "bad" });
  clearTimeout(outcomeTimer);
  if (done) outcomeTimer = setTimeout(() => (outcome.textContent = ""), 8000);
}

// A request keeps its key until the server has answered it, so sending it again is safe.
async function postOnce(path, body) {
  const request = `${path} ${body}`;
  const unanswered = JSON.parse(sessionStorage.getItem("unanswered") ?? "{}");
  const key = (unanswered[request] ??= crypto.getRandomValues(new Uint32Array(4)).join("-"));
  sessionStorage.setItem("unanswered", JSON.stringify(unanswered));
  const headers = { accept: "text/plain", "idempotency-key": key };
  const response = await fetch(path, { method: "POST", body, headers, signal: AbortSignal.timeout(ACTION_TIMEOUT_MS) });
  const text = await response.text();
  if (response.headers.has("idempotency-key")) {
    delete unanswered[request];
    sessionStorage.setItem("unanswered", JSON.stringify(unanswered));
  } else if (response.status >= 500) throw new Error("A proxy answered in the server's place.");
  const note = response.headers.has("idempotent-replayed") ? " It had arrived the first time, and was not repeated." : "";
  return [text + note, response.ok];
}

async function steer(event) {
  const form = event.target;
  if (!("steer" in form.dataset)) return;
  event.preventDefault();
  if (document.body.ariaBusy) return;
  document.body.ariaBusy = "true";
  const own = event.submitter?.getAttribute("formaction");
  const body = new URLSearchParams(own ? [] : new FormData(form, event.submitter));
  const lost = "The server did not answer. It is safe to press again: this acts only once.";
  const [text, done] = await postOnce((own ?? form.action).split("?")[0], body).catch(() => [lost, false]);
  if (done && body.get("text") === form.elements.text?.value) form.reset();
  showOutcome(text, done);
  document.body.ariaBusy = null;
  refresh();
}

// A file's patch is fetched when the file is opened, and then a piece at a time.
async function loadPiece(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  const page = await fetchPage(link.href, PIECE_TIMEOUT_MS).catch(() => null);
  const piece = page && $(".piece", page);
  link.ariaBusy = null;
  if (!page) return showOutcome("The server did not answer. Try again.", false);
  if (!piece) return location.assign(link.href); // which says what is wrong
  const hadFocus = document.activeElement === link;
  link.replaceWith(piece);
  if (hadFocus) Object.assign(piece, { tabIndex: -1 }).focus({ preventScroll: true });
}

function click(event) {
  // A double click is one request, also when its first half has been answered already.
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
  if (event.target.matches("a.load")) {
    event.preventDefault();
    loadPiece(event.target);
  }
}

function toggle({ target }) {
  const link = target.open && $(":scope > a.load", target);
  if (link) loadPiece(link);
}

function shortcut(event) {
  if (event.target.matches("input, textarea")) {
    // An empty box would mean Continue, so a second press would restart or prolong the run.
    const sends = event.key === "Enter" && (event.ctrlKey || event.metaKey);
    if (sends && event.target.form.elements.text?.value.trim()) event.target.form.requestSubmit();
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const rows = all("a.row, .file > summary");
  const at = rows.indexOf(document.activeElement);
  const target = { "/": $("#search, textarea"), j: rows[at + 1], k: rows[at - 1] }[event.key];
  if (target) {
    event.preventDefault();
    target.focus();
  }
}

localize(document);
addEventListener("keydown", shortcut);
addEventListener("submit", steer);
addEventListener("click", click);
addEventListener("toggle", toggle, { capture: true });
$("#outcome").addEventListener("click", (event) => getSelection().isCollapsed && (event.target.textContent = ""));
if ("live" in main.dataset) {
  history.replaceState(null, ""); // so that a reload does not post a form again
  follow();
  setInterval(refresh, POLL_MS);
  document.addEventListener("visibilitychange", () => {
    follow();
    refresh();
  });
}
