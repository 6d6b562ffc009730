// Keeps a page live, sends its forms, and gathers comments on lines. The server decides and renders all else.

/** @typedef {{ path: string, line: number, text: string, commit: string }} Remark */

const SILENCE_MS = 8000;
/** The fields that outlast the page. A goal is never restored without the terms that went with it. */
const KEPT = "textarea[name], #adding :is(input, select)";

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {string} html */
const parsed = (html) => new DOMParser().parseFromString(html, "text/html");
/**
 * Where what is typed on this page is kept. That of a run outlasts a move of its repository.
 * @param {string} what
 */
const shelf = (what) => `${what}:${part("page").dataset.of ?? location.pathname}`;
const isCommenting = () => document.activeElement?.matches(".remark textarea");
const dialog = /** @type {HTMLDialogElement} */ (part("dialog"));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  Object.assign(made, properties);
  made.append(...children);
  return made;
}

/**
 * Makes `shown` like `fresh` in place, so that focus, typing and whatever was opened or fetched all stay.
 * @param {Element} shown
 * @param {Element} fresh
 */
function morph(shown, fresh) {
  // The line that is being commented on stays until the comment is left.
  if (shown.id === "changed" && isCommenting()) return void (part("page").dataset.seen = "held");
  if (fresh.hasAttribute("data-version") && fresh.getAttribute("data-version") === shown.getAttribute("data-version")) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const wanted = new Set([...fresh.children].map((it) => it.id));
  const named = new Map([...shown.children].filter((it) => it.id).map((it) => [it.id, it]));
  named.forEach((it, id) => wanted.has(id) || it.remove());
  /** @param {Node} node */
  const idOf = (node) => (node instanceof Element ? node.id : "");
  let at = shown.firstChild;
  const dropOne = () => {
    const next = at?.nextSibling ?? null;
    at?.remove();
    at = next;
  };
  for (const child of Array.from(fresh.childNodes)) {
    const namesake = named.get(idOf(child));
    while (namesake && at && !idOf(at)) dropOne();
    const twin = namesake ?? (at && !idOf(at) && !idOf(child) && at.nodeName === child.nodeName ? at : null);
    if (twin && twin === at) at = at.nextSibling;
    else shown.insertBefore(twin ?? child, at);
    if (twin instanceof Element) morph(twin, /** @type {Element} */ (child));
    else if (twin && twin.nodeValue !== child.nodeValue) twin.nodeValue = child.nodeValue;
  }
  while (at) dropOne();
}

/** @type {EventSource | undefined} */
let stream;
let watchdog = 0;

// A browser has few connections for each server, so a hidden page gives its own up.
function listen() {
  stream?.close();
  clearTimeout(watchdog);
  const seen = part("page").dataset.seen;
  if (document.hidden || !seen) return;
  const query = new URLSearchParams(location.search);
  query.set("seen", seen);
  stream = new EventSource(`?${query}`);
  watchdog = setTimeout(lose, SILENCE_MS);
  stream.addEventListener("error", lose);
  stream.addEventListener("message", ({ data }) => {
    clearTimeout(watchdog);
    watchdog = setTimeout(lose, SILENCE_MS);
    part("link").textContent = "";
    const page = parsed(data);
    const fresh = page.querySelector("#page, #now");
    if (!fresh || !part(fresh.id)) return;
    morph(part(fresh.id), fresh);
    document.title = page.title || document.title;
    if (fresh.id === "page") furnish();
  });
}

/** @param {Event} [failure] */
function lose(failure) {
  // Only a refusal closes a stream for good.
  const isRefused = failure && stream?.readyState === EventSource.CLOSED;
  part("link").textContent = isRefused
    ? "This page is out of date. If takeover serve was started again, open the address that it printed."
    : "Reconnecting. Your runs go on meanwhile.";
  stream?.close();
  clearTimeout(watchdog);
  watchdog = setTimeout(listen, 2000);
}

let fading = 0;

/**
 * @param {string} words
 * @param {boolean} [lasts]
 */
function say(words, lasts) {
  clearTimeout(fading);
  part("said").textContent = words;
  if (words && !lasts) fading = setTimeout(say, 5000 + 40 * words.length, "");
}

/**
 * Resolves to the value of the button that closed it, or to nothing.
 * @param {Node} content
 * @returns {Promise<string>}
 */
function ask(content) {
  say("");
  dialog.replaceChildren(content);
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue), { once: true }));
}

/**
 * The server's answer, unless it refuses or is away, which is then shown.
 * @param {string} address
 * @param {RequestInit} [request]
 */
async function answerTo(address, request) {
  const response = await fetch(address, request).catch(() => undefined);
  const page = parsed((await response?.text().catch(() => "")) ?? "");
  if (response?.ok && page.body.firstChild) return page;
  const silence = "Check that takeover serve is running. What you asked may have been done, so look before you ask again.";
  const problem = page.getElementById("problem") ?? element("div", {}, element("h1", {}, "There was no answer."), silence);
  problem.querySelector("h1")?.setAttribute("id", "asking");
  await ask(element("form", { method: "dialog" }, problem, element("div", { className: "acts" }, element("button", {}, "Close"))));
  return undefined;
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLButtonElement} button
 */
async function send(form, button) {
  /** @type {Record<string, unknown>} */
  const order = { act: button.value };
  for (const field of /** @type {NodeListOf<HTMLInputElement>} */ (form.querySelectorAll("input, select, textarea"))) {
    if (field.type === "checkbox") order[field.name] = field.checked;
    else if (field.value.trim()) order[field.name] = field.type === "number" ? field.valueAsNumber : field.value;
  }
  const made = Object.entries(remarks());
  const isTold = ["steer", "revise"].includes(button.value);
  order.comments = made.map(([key, remark]) => Object.assign(remark, isOutdated(key) ? {} : { commit: undefined }));
  order.drafts = keptIn(document).filter((it) => it.form !== form && it.value.trim()).length;
  // The second click of two finds that the first has sent it all.
  if (button.value === "steer" && !order.text && !made.length) return part("order").focus();
  const drafts = keptIn(form).map(draftOf);
  const headers = { "Content-Type": "application/json", "Takeover-Token": localStorage.getItem("token") ?? "" };
  /** @returns {Promise<string | undefined>} */
  const attempt = async () => {
    say("One moment…", true);
    const answer = await answerTo(form.dataset.to ?? location.pathname, { method: "POST", headers, body: JSON.stringify(order) });
    const terms = answer?.getElementById("terms");
    if (!terms) return answer?.body.textContent?.trim();
    order.agreed = await ask(terms);
    return order.agreed ? attempt() : undefined;
  };
  const said = await attempt();
  if (said === undefined) {
    // A refusal may have changed what can be done next.
    part("page").dataset.seen &&= "stale";
    return listen();
  }
  form.reset();
  for (const draft of drafts) localStorage.removeItem(draft);
  if (isTold) made.forEach(([key]) => keep(key));
  if (button.hasAttribute("data-leaves")) {
    sessionStorage.setItem("said", said);
    location.assign("/");
  } else {
    say(said);
    listen();
  }
}

/** @param {HTMLElement} button */
async function fetchMore(button) {
  const more = await answerTo(`${location.pathname}/more?${button.dataset.more}`);
  if (!more || !button.isConnected) return;
  // In blocks, only what is in view is laid out.
  const parts = [...more.body.children];
  const blocks = [];
  while (parts.length > 100) blocks.push(element("div", { className: "loaded" }, ...parts.splice(0, 100)));
  const first = /** @type {HTMLElement} */ (blocks[0] ?? parts[0]);
  const hadFocus = document.activeElement === button;
  button.replaceWith(...blocks, ...parts);
  const control = first.querySelector("button, summary");
  if (!control) first.tabIndex = -1;
  if (hadFocus) (control instanceof HTMLElement ? control : first).focus({ preventScroll: true });
  furnish();
}

/**
 * By the id of the file's diff and the line. They outlast the page.
 * @returns {Record<string, Remark>}
 */
function remarks() {
  return JSON.parse(localStorage.getItem(shelf("remarks")) ?? "{}");
}

/** @param {string} key */
const isOutdated = (key) => !part(key.split(":")[0]);
/** @param {ParentNode} within */
const keptIn = (within) => /** @type {HTMLInputElement[]} */ ([...within.querySelectorAll(KEPT)]);
/** @param {HTMLInputElement} field */
const draftOf = (field) => shelf(`${field.form?.id}:${field.name}`);

/** @param {HTMLInputElement} field */
function restore(field) {
  const draft = localStorage.getItem(draftOf(field));
  if (field.type === "checkbox") field.checked = draft === "true";
  else if (draft !== null && draft !== field.value) field.value = draft;
}

/**
 * Without a remark, it removes the one that is there.
 * @param {string} key
 * @param {Remark} [remark]
 */
function keep(key, remark) {
  localStorage.setItem(shelf("remarks"), JSON.stringify({ ...remarks(), [key]: remark?.text.trim() ? remark : undefined }));
  if (!remark) part(key)?.remove();
  if (!remark || !document.activeElement?.matches("#comments textarea")) listRemarks();
}

function listRemarks() {
  const entries = Object.entries(remarks()).map(([key, remark]) => {
    const place = `${remark.path}:${Math.abs(remark.line)}`;
    const drop = element("button", { type: "button", ariaLabel: `Remove the comment on ${place}` }, "Remove");
    drop.addEventListener("click", () => {
      keep(key);
      part("order").focus();
    });
    if (!isOutdated(key)) return element("li", {}, element("span", {}, element("b", {}, place), ` ${remark.text}`), drop);
    const editor = element("textarea", { rows: 2, value: remark.text });
    editor.addEventListener("input", () => keep(key, { ...remark, text: editor.value }));
    return element("li", {}, element("label", {}, `${place}, before the file last changed`, editor), drop);
  });
  part("comments")?.replaceChildren(...entries);
  part("unsent").textContent = entries.length && part("telling") ? `Comments to send: ${entries.length}` : "";
}

/**
 * The box for a comment under this line, which is made if it is not there.
 * @param {HTMLButtonElement} number
 */
function editorAt(number) {
  const file = /** @type {HTMLElement} */ (number.closest("details"));
  const [key, line] = [`${file.id}:${number.value}`, Number(number.value)];
  const known = part(key)?.querySelector("textarea");
  if (known) return known;
  const editor = element("textarea", { rows: 2, value: remarks()[key]?.text ?? "" });
  const [path, commit] = [file.dataset.path ?? "", file.parentElement?.dataset.commit ?? ""];
  editor.addEventListener("input", () => keep(key, { path, line, commit, text: editor.value }));
  editor.addEventListener("blur", () => part("page").dataset.seen === "held" && listen());
  editor.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    number.focus();
    if (!editor.value.trim()) keep(key);
  });
  const label = `Your comment on line ${Math.abs(line)}. It is kept until you send it, below the diff.`;
  number.parentElement?.after(element("label", { id: key, className: "remark" }, label, editor));
  return editor;
}

// Each file is one stop for the Tab key, and the arrows move within it.
function furnish() {
  for (const diff of document.querySelectorAll(".diff")) diff.querySelector(".row button")?.setAttribute("tabindex", "0");
  for (const [file, line] of Object.keys(remarks()).map((key) => key.split(":"))) {
    const number = part(file)?.querySelector(`.row button[value="${line}"]`);
    if (number instanceof HTMLButtonElement) editorAt(number);
  }
  if (!part("comments")?.contains(document.activeElement)) listRemarks();
  keptIn(document).forEach(restore);
}

/** @type {WeakSet<Element>} */
const busy = new WeakSet();

/**
 * @param {Element} control
 * @param {() => Promise<void>} work
 */
function once(control, work) {
  if (busy.has(control)) return;
  busy.add(control);
  void work().finally(() => busy.delete(control));
}

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (form.method === "dialog") return;
  event.preventDefault();
  const button = /** @type {HTMLButtonElement} */ (event.submitter);
  once(button, () => send(form, button));
});

/**
 * @param {HTMLTextAreaElement} field
 * @param {string} words
 */
function fillIn(field, words) {
  field.value = `${field.value}\n${words}`.trim();
  field.dispatchEvent(new Event("input", { bubbles: true }));
  field.focus();
}

document.addEventListener("input", ({ target }) => {
  const field = keptIn(document).find((it) => it === target);
  if (field) localStorage.setItem(draftOf(field), field.type === "checkbox" ? String(field.checked) : field.value);
});

// Another tab has changed or sent what was typed.
addEventListener("storage", ({ key, newValue }) => {
  const field = keptIn(document).find((it) => draftOf(it) === key);
  if (field && newValue === null) field.form?.reset();
  else if (field) restore(field);
  if (key !== shelf("remarks")) return;
  for (const box of document.querySelectorAll(".remark")) box.remove();
  furnish();
});

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLButtonElement)) return;
  const answer = target.form?.querySelector("textarea");
  if (target.dataset.more) once(target, () => fetchMore(target));
  else if (target.dataset.fills && answer) fillIn(answer, target.dataset.fills);
  else if (target.matches(".row button") && part("telling")) editorAt(target).focus();
  else if (target.matches(".row button")) say("This work can no longer be changed from here.");
});

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  if (!step || !(target instanceof HTMLElement) || !target.matches(".row button")) return;
  event.preventDefault();
  const numbers = /** @type {HTMLElement[]} */ ([...(target.closest(".diff")?.querySelectorAll(".row button") ?? [])]);
  numbers[numbers.indexOf(target) + step]?.focus();
});

// A file whose lines were left out fetches them when it is opened.
document.addEventListener(
  "toggle",
  ({ target }) => {
    if (!(target instanceof HTMLDetailsElement) || !target.open || target.querySelector(".row")) return;
    /** @type {HTMLElement | null} */ (target.querySelector(".diff > [data-more]"))?.click();
  },
  true,
);

document.addEventListener("visibilitychange", listen);
addEventListener("pageshow", (event) => event.persisted && listen());
addEventListener("pagehide", () => stream?.close());

if (location.hash.startsWith("#token=")) {
  localStorage.setItem("token", location.hash.slice("#token=".length));
  history.replaceState(null, "", location.pathname);
}
say(sessionStorage.getItem("said") ?? "");
sessionStorage.removeItem("said");
furnish();
listen();
