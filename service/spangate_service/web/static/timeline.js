// The timeline: opening rows, moving through them by keyboard, and filtering them. Uses pages.js.
"use strict";

const timeline = document.getElementById("timeline");
const rows = [...timeline.querySelectorAll(".row")];
const filter = timeline.querySelector("[data-search]");
let current = null;

// One row is in the tab order, so that Tab leaves a long timeline in one step.
function makeCurrent(row) {
  if (!row) return;
  if (current) current.tabIndex = -1;
  current = row;
  row.tabIndex = 0;
}

function toggleRow(row) {
  togglePart(row, `${timeline.dataset.parts}&key=${new URL(row.href).searchParams.get("open")}`);
}

function destination(key, row) {
  const shown = rows.filter((each) => !each.hidden);
  const at = shown.indexOf(row);
  switch (key) {
    case "ArrowDown":
    case "j":
      return shown[at + 1];
    case "ArrowUp":
    case "k":
      return shown[at - 1];
    case "Home":
      return shown[0];
    case "End":
      return shown.at(-1);
    case "n":
      return [...shown.slice(at + 1), ...shown].find((each) => each.matches(".highlighted, .failed"));
  }
}

timeline.addEventListener("click", (event) => {
  const row = event.target.closest(".row");
  if (row && isPlain(event)) {
    event.preventDefault();
    toggleRow(row);
  }
});

timeline.addEventListener("focusin", (event) => makeCurrent(event.target.closest(".row")));

document.addEventListener("keydown", (event) => {
  if (!isPlain(event)) return;
  const row = event.target.closest(".row");
  const owner = row ?? event.target.closest("#timeline .part")?.previousElementSibling;
  let next;
  if (event.target === filter) {
    if (event.key === "ArrowDown" || event.key === "Enter") next = destination("Home");
  } else if (owner && (event.key === "Escape" || (row && event.key === " "))) {
    if (event.key === " " || owner.getAttribute("aria-expanded") === "true") toggleRow(owner);
    next = owner;
  } else if (row || (!isTyping(event) && ["j", "k", "n"].includes(event.key))) {
    // Outside the rows, the arrow keys still scroll the page.
    next = destination(event.key, owner);
  }
  if (next) {
    event.preventDefault();
    next.focus();
  }
});

filter.addEventListener("input", () => {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const row of rows) {
    const text = row.firstElementChild.textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  for (const batch of timeline.querySelectorAll(".rows")) batch.hidden = !batch.querySelector(".row:not([hidden])");
  const shown = rows.filter((row) => !row.hidden);
  timeline.querySelector("[data-matches]").textContent = words.length ? `${shown.length} of ${rows.length}` : "";
  makeCurrent(shown[0]);
});

for (const row of rows) row.tabIndex = -1;
makeCurrent(timeline.querySelector(".row[autofocus]") ?? rows[0]);
