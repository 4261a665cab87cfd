// Pages are rendered on the server. This adds what their data- attributes ask for.

const csrfToken = document.querySelector('meta[name="csrf-token"]').content;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

async function send(url, options = {}) {
  const reply = await fetch(url, { ...options, headers: { "x-csrf-token": csrfToken } }).catch(() => {
    throw new Error("The server cannot be reached. Try again shortly.");
  });
  if (reply.ok) return reply;
  const { detail } = await reply.json().catch(() => ({ detail: `the server answered ${reply.status}` }));
  throw new Error(detail[0].toUpperCase() + detail.slice(1));
}

async function fetchPage(url) {
  return new DOMParser().parseFromString(await (await send(url)).text(), "text/html");
}

function refusal(error) {
  const note = Object.assign(document.createElement("p"), { className: "notice bad refusal", role: "alert" });
  error.message.split("`").forEach((text, index) => {
    note.append(index % 2 ? Object.assign(document.createElement("code"), { textContent: text }) : text);
  });
  return note;
}

function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toast.timer);
  toast.timer = setTimeout(() => (element.textContent = ""), 5000);
}

// Forms. A refusal is shown in place, so nothing typed is lost. `data-done` is said on the page that
// `data-then` names, by default this one; `{field}` in either is filled from the reply.
async function submit(form, button) {
  // Fields named "dataset" or "id" hide those properties of their form, so attributes are read.
  const option = (name) => button?.getAttribute(`data-${name}`) ?? form.getAttribute(`data-${name}`);
  if (form.ariaBusy || (option("confirm") && !confirm(option("confirm")))) return;
  const body = new URLSearchParams(new FormData(form, button));
  for (const field of all("[data-optional]", form)) if (!field.value) body.delete(field.name);
  for (const field of all("[data-if-changed]", form)) if (field.value === field.defaultValue) body.delete(field.name);
  all(".refusal", form).forEach((note) => note.remove());
  form.ariaBusy = "true";
  try {
    const url = button?.getAttribute("formaction") ?? form.getAttribute("action");
    const reply = await (await send(url, { method: "POST", body })).json();
    const fill = (text, escape) => text.replace(/\{(\w+)\}/g, (_, name) => escape(reply[name]));
    if (option("reveal")) {
      const box = document.getElementById("revealed");
      box.querySelector("code").textContent = reply[option("reveal")];
      box.hidden = false;
      await refresh(document.getElementById(option("refresh")));
      form.ariaBusy = null;
      return;
    }
    sessionStorage.toast = fill(option("done") ?? "", String);
    form.reset();
    if (option("then")) location.assign(fill(option("then"), encodeURIComponent));
    else location.reload();
  } catch (error) {
    form.ariaBusy = null;
    form.appendChild(refusal(error)).scrollIntoView({ block: "nearest" });
  }
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post" || form.hasAttribute("data-plain")) return;
  event.preventDefault();
  submit(form, event.submitter);
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("form[data-filters] select")) target.form.requestSubmit();
  if (target.matches("[data-check-all]")) {
    for (const box of all("[type=checkbox]", target.closest("table"))) box.checked = target.checked;
  }
});

// Parts. An element with `data-part` is replaced by what that URL holds: a link when it is
// followed, the content of a <details> when it opens, and any other at once.
async function loadPart(element) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    element.replaceWith(...(await fetchPage(element.dataset.part)).body.childNodes);
  } catch (error) {
    element.replaceWith(refusal(error));
  }
}

document.addEventListener("toggle", ({ target }) => all(":scope > div[data-part]", target).forEach(loadPart), true);

// An element with `data-live` follows its namesake on the server's page, every so many seconds.
async function refresh(element) {
  const fresh = (await fetchPage(location.href)).getElementById(element.getAttribute("id"));
  if (!fresh || fresh.innerHTML === element.served) return element;
  fresh.served = fresh.innerHTML;
  const states = new Map(all("details[id]", element).map((each) => [each.id, each.open]));
  for (const each of all("details[id]", fresh)) each.open = states.get(each.id) ?? each.open;
  const nameOf = (control) => control.getAttribute("href") ?? control.ariaLabel ?? control.textContent;
  const focused = element.contains(document.activeElement) && nameOf(document.activeElement);
  const scrolled = all(".scroll", element).map((each) => each.scrollLeft);
  element.replaceWith(fresh);
  all(".scroll", fresh).forEach((each, index) => (each.scrollLeft = scrolled[index] ?? 0));
  all("a, button, input, summary", fresh).find((each) => nameOf(each) === focused)?.focus({ preventScroll: true });
  return fresh;
}

async function follow(element) {
  while (element.dataset.live) {
    await new Promise((resolve) => setTimeout(resolve, element.dataset.live * 1000));
    const inUse = !getSelection().isCollapsed || element.querySelector("input:checked, .refusal");
    if (document.hidden || inUse) continue;
    element = await refresh(element).catch((error) => (toast(`Not up to date. ${error.message}`), element));
  }
}

async function copy(code) {
  getSelection().selectAllChildren(code);
  // Over plain HTTP there is no clipboard API.
  await (navigator.clipboard?.writeText(code.textContent) ?? document.execCommand("copy"));
  toast("Copied");
}

function switchTheme() {
  const root = document.documentElement;
  const dark = (root.dataset.theme || (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  root.dataset.theme = dark ? "light" : "dark";
  document.cookie = `evalkit_theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
}

document.addEventListener("click", (event) => {
  const control = event.target.closest("a[data-part], [data-copy], [data-theme-switch], [data-unfold]");
  if (!control) return;
  event.preventDefault();
  if ("part" in control.dataset) loadPart(control);
  if ("copy" in control.dataset) copy(control.parentElement.querySelector("code"));
  if ("themeSwitch" in control.dataset) switchTheme();
  if ("unfold" in control.dataset) {
    const folds = all(control.dataset.unfold), open = folds.some((fold) => !fold.open);
    for (const fold of folds) fold.open = open;
  }
});

// Keys. A link with `data-key` is followed; anything else is only focused, so no slip decides a
// review. Where no link claims them, J and K move through a list's rows.
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return document.activeElement.blur();
  const typing = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const target = all("[data-key]").find((each) => each.dataset.key === event.key);
  const step = { j: 1, k: -1 }[event.key];
  if (target) {
    event.preventDefault();
    if (target.matches("a")) target.click();
    else target.focus();
  } else if (step) {
    const rows = all("a.row-link");
    rows[rows.indexOf(document.activeElement) + step]?.focus();
  }
});

for (const code of all(".prose pre")) {
  const button = Object.assign(document.createElement("button"), { className: "small", textContent: "Copy" });
  button.dataset.copy = "";
  code.classList.add("command");
  code.append(button);
}
all(":is([open], :not(details)) > div[data-part]").forEach(loadPart);
all("[data-live]").forEach(follow);
for (const link of all("nav [aria-current]")) {
  const menu = link.closest("nav");
  menu.scrollTo(link.offsetLeft - 80, link.offsetTop - menu.clientHeight / 2);
}
if (sessionStorage.toast) toast(sessionStorage.toast);
sessionStorage.removeItem("toast");
// A page brought back by the Back button would keep its forms busy.
addEventListener("pageshow", (event) => event.persisted && location.reload());
