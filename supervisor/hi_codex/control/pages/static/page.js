// Every page works without this script. With it, a `data-live` page follows the server, and a
// `data-steer` form is sent without leaving the page.
const POLL_MS = 3000;
const PAGE_TIMEOUT_MS = 8000;
const PIECE_TIMEOUT_MS = 30000; // git reads a large file from its start for each piece
const ACTION_TIMEOUT_MS = 30000; // the server waits 20 s for a run to take a command
const BOXES = "[data-steer] :is(textarea, input:not([type=hidden]))";
const CLOCKS = {
  time: { timeStyle: "medium", hourCycle: "h23" },
  date: { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
};
const $ = (selector, root = document) => root.querySelector(selector);
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const main = $("main");
let stream, refreshing, stale, outcomeTimer;
let heardAt = new Date();
const underWay = new Map();
let answers = []; // to the requests that were under way together
let buttonKeys = {};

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
  if (!underWay.size) buttonKeys = {};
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

// What a tab remembers from page to page: drafts, and a list's focus.
const recall = (name) => JSON.parse(sessionStorage.getItem(name));
const remember = (name, value) => (value ? sessionStorage.setItem(name, JSON.stringify(value)) : sessionStorage.removeItem(name));
const pathOf = (action) => new URL(action, location).pathname;
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
const draftName = (box) => `draft ${pathOf(box.form.action)} ${box.name}`;

// A draft keeps the question for which it was begun, since the page may have moved on to another.
// It keeps its idempotency key until it is edited, so it is safe to send again if the reply is lost.
function keepDraft({ target: box, data }) {
  if (!box.matches(BOXES)) return;
  const begun = box.value.length > (data?.length ?? 0) && recall(draftName(box));
  const question = begun ? begun.question : box.form.elements.question?.value;
  remember(draftName(box), box.value && { text: box.value, question, key: newKey() });
}

function restoreDrafts() {
  for (const box of all(BOXES)) {
    const draft = recall(draftName(box));
    if (draft) box.value = draft.text;
    if (draft) box.closest("details")?.setAttribute("open", "");
  }
}

async function post(path, body, key) {
  const headers = { accept: "text/plain", "idempotency-key": key };
  const response = await fetch(path, { method: "POST", body, headers, signal: AbortSignal.timeout(ACTION_TIMEOUT_MS) });
  if (response.status >= 500 && !response.headers.has("idempotency-key")) throw new Error("A proxy answered.");
  if (response.status === 422) return { text: "It had arrived the first time, and was not repeated.", done: true };
  const note = response.headers.has("idempotent-replayed") ? " It had arrived the first time, and was not repeated." : "";
  return { text: (await response.text()) + note, done: response.ok };
}

// A bare button keeps its key only until the page has caught up, and so shows whether it acted.
async function send(form, path, body, draft) {
  const request = `${path} ${body}`;
  const answer = await post(path, body, draft?.key ?? (buttonKeys[request] ??= newKey())).catch(() => null);
  const advice = draft ? "It is safe to press again: this acts only once." : "The page will show whether that acted.";
  if (!answer) return { text: `The server did not answer. ${advice}`, done: false };
  delete buttonKeys[request];
  for (const box of all(BOXES, form).filter(({ name, value }) => value === body.get(name))) {
    if (answer.done) box.value = "";
    remember(draftName(box), null);
    keepDraft({ target: box });
  }
  return answer;
}

// Requests to one address go in order, and one that is already under way is not made twice.
async function steer(event) {
  const { target: form, submitter } = event;
  if (!("steer" in form.dataset)) return;
  event.preventDefault();
  const path = pathOf(submitter?.getAttribute("formaction") ?? form.action);
  const body = new URLSearchParams(submitter?.hasAttribute("data-without-form") ? [] : new FormData(form, submitter));
  const draft = body.get("text")?.trim() ? recall(draftName(form.elements.text)) : null;
  if (draft?.question) body.set("question", draft.question);
  else if (draft) body.delete("question");
  const request = `${path} ${body}`;
  if (underWay.has(request)) return;
  if (!underWay.size) answers = [];
  const earlier = [...underWay].filter(([other]) => other.startsWith(`${path} `)).map(([, sent]) => sent);
  underWay.set(request, Promise.all(earlier).then(() => send(form, path, body, draft)));
  document.body.ariaBusy = "true";
  const answer = await underWay.get(request);
  answers.push(answer);
  underWay.delete(request);
  showOutcome(answers.map(({ text }) => text).join("\n"), answers.every(({ done }) => done));
  document.body.ariaBusy = underWay.size ? "true" : null;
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

function restoreFocus({ persisted }) {
  const cameBack = persisted || performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  const row = cameBack && recall(`row ${location.href}`);
  all("a.row").find(({ href }) => href === row)?.focus();
}

localize(document);
restoreDrafts();
addEventListener("input", keepDraft);
addEventListener("focusin", ({ target }) => target.matches?.("a.row") && remember(`row ${location.href}`, target.href));
addEventListener("pageshow", restoreFocus);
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
