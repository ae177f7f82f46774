"use strict";
const pageSize = 200;
const rows = Array.from(document.querySelectorAll("tbody tr"), (row) => ({
  row,
  text: (row.textContent + " " + row.dataset.sha).toLowerCase(),
}));
const input = document.getElementById("filter");
const more = document.getElementById("more");
const chosen = { status: null, period: null };
let limit = pageSize;

function show() {
  const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
  let matches = 0;
  for (const { row, text } of rows) {
    const match =
      Object.entries(chosen).every(([key, value]) => value === null || row.dataset[key] === value) &&
      words.every((word) => text.includes(word));
    row.hidden = !match || ++matches > limit;
  }
  more.hidden = matches <= limit;
  document.getElementById("shown").value = matches + " of " + rows.length;
}

function refilter() {
  limit = pageSize;
  show();
}

for (const key of Object.keys(chosen)) {
  const buttons = document.querySelectorAll("button[data-" + key + "]");
  for (const button of buttons) {
    button.addEventListener("click", () => {
      chosen[key] = chosen[key] === button.dataset[key] ? null : button.dataset[key];
      buttons.forEach((other) => other.setAttribute("aria-pressed", other.dataset[key] === chosen[key]));
      refilter();
    });
  }
}
input.addEventListener("input", refilter);
more.addEventListener("click", () => {
  limit *= 5;
  show();
});
show();
