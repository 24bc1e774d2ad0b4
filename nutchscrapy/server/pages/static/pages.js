"use strict";
// The only markup that this script handles is the server's own, in which crawled text is already escaped.

const trouble = document.getElementById("trouble");
// Why a button did nothing stays in sight until the next click.
let isRefused = false;

function report(message) {
  trouble.textContent = message;
  trouble.hidden = !message;
}

async function ask(url, options) {
  const answer = await fetch(url, options).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (!answer.ok) {
    const problem = await answer.json().catch(() => ({ detail: answer.statusText }));
    throw new Error(problem.detail[0].toUpperCase() + problem.detail.slice(1));
  }
  return answer.text();
}

// Panels that have not changed stay in place, with their selection, focus and tooltips.
function update(holder, markup) {
  const fresh = document.createElement("template");
  fresh.innerHTML = markup;
  const focused = holder.contains(document.activeElement) && document.activeElement;
  const old = [...holder.children];
  const wanted = [...fresh.content.children].map((panel) => old.find((each) => each.isEqualNode(panel)) ?? panel);
  old.filter((panel) => !wanted.includes(panel)).forEach((panel) => panel.remove());
  wanted.forEach((panel, place) => {
    if (holder.children[place] !== panel) holder.insertBefore(panel, holder.children[place] ?? null);
  });
  // The keyboard keeps its place in a panel that has been replaced.
  if (focused && !focused.isConnected) {
    const isSame = (each) => each.id === focused.id && each.getAttribute("href") === focused.getAttribute("href");
    [...holder.querySelectorAll("a, button")].find(isSame)?.focus({ preventScroll: true });
  }
}

async function load(holder) {
  try {
    update(holder, await ask(holder.dataset.source));
    if (!isRefused) report("");
  } catch (error) {
    report(error.message);
  }
}

async function keepLoading(holder) {
  for (;;) {
    await new Promise((resume) => setTimeout(resume, holder.dataset.every * 1000));
    if (!document.hidden) await load(holder);
  }
}

for (const holder of document.querySelectorAll("[data-source]")) (holder.dataset.every ? keepLoading : load)(holder);

if (document.querySelector("[data-reloads]")) setTimeout(() => location.reload(), 2000);

document.addEventListener("click", async ({ target, detail }) => {
  // The second click of a double click would meet whichever button has taken the first one's place.
  if (!target.dataset?.post || detail > 1) return;
  const holder = target.closest("[data-source]");
  isRefused = false;
  await ask(target.dataset.post, { method: "POST" }).catch((error) => {
    isRefused = true;
    report(error.message);
  });
  await load(holder);
});

let isSubmitted = false;
let hasBeenLeft = false;
document.querySelector("form[method=post]")?.addEventListener("submit", (event) => {
  if (isSubmitted) event.preventDefault();
  isSubmitted = true;
});

// After Back, a browser puts the newer query into the box above the older results.
addEventListener("pageshow", () => {
  isSubmitted = false;
  if (performance.getEntriesByType("navigation")[0]?.type !== "back_forward" && !hasBeenLeft) return;
  setTimeout(() => document.querySelectorAll("form:not([method=post])").forEach((form) => form.reset()));
});
addEventListener("pagehide", () => (hasBeenLeft = true));
