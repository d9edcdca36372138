"use strict";
// Users' text reaches the page as text nodes alone.
const PAGE = 50;
const byId = (id) => document.getElementById(id);
const { rows, names } = JSON.parse(byId("data").textContent);
const headings = [...document.querySelectorAll("#rows th button")];
const rewritten = headings.some((button) => button.dataset.key === "fix");
const severalFiles = rows.some((row) => row.file !== rows[0].file);
const fold = (text) => text.normalize("NFKC").toLowerCase();
const joined = (runs) => runs.map(([kind, text]) => (kind === "del" ? "" : text)).join("");
let key = "score", descending = true, first = 0, matches = [];

for (const row of rows) {
  row.plain = joined(row.text);
  row.kinds = row.labels.map((code) => names[code] ?? code).join("\n");
  row.fix ??= "";
  row.words = fold([row.plain, joined(row.diff), ...row.why, row.id, severalFiles ? row.file : ""].join("\n"));
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function run([kind, text]) {
  if (kind === "gap") return Object.assign(element("i", text), { className: "gap" });
  return kind ? element(kind, text) : text;
}

function line(row) {
  const notes = (...texts) => texts.filter(Boolean).map((text) => element("small", text));
  const cells = [
    [row.row ?? "", ...notes(severalFiles && row.file, row.id && `id ${row.id}`)],
    [row.score.toFixed(2)],
    [row.kinds],
    [...row.text.map(run), ...notes(...row.why, !rewritten && row.reason)],
  ];
  if (rewritten) cells.push([...row.diff.map(run), ...notes(row.reason && `${row.fix}: ${row.reason}`)]);
  return element("tr", ...cells.map((cell) => element("td", ...cell)));
}

function show(start) {
  first = start;
  const last = Math.min(first + PAGE, matches.length), count = (number) => number.toLocaleString("en");
  document.querySelector("#rows tbody").replaceChildren(...matches.slice(first, last).map(line));
  byId("count").textContent = last ? `${count(first + 1)} to ${count(last)} of ${count(matches.length)}` : "No rows";
  byId("previous").disabled = first === 0;
  byId("next").disabled = last === matches.length;
}

function filter() {
  const words = fold(byId("search").value).split(/\s+/), label = byId("label").value, fix = byId("fix").value;
  matches = rows.filter(
    (row) => (!label || row.labels.includes(label)) && (!fix || row.fix === fix) && words.every((word) => row.words.includes(word)),
  );
  show(0);
}

function sort() {
  rows.sort((a, b) => ((a[key] > b[key]) - (a[key] < b[key])) * (descending ? -1 : 1) || a.order - b.order);
  for (const button of headings) {
    button.parentNode.ariaSort = button.dataset.key !== key ? "none" : descending ? "descending" : "ascending";
  }
  filter();
}

function turn(pages) {
  show(first + pages * PAGE);
  window.scrollBy(0, Math.min(0, byId("rows").getBoundingClientRect().top - 100));
}

for (const button of headings) {
  button.addEventListener("click", () => {
    descending = button.dataset.key === key ? !descending : button.dataset.key === "score";
    key = button.dataset.key;
    sort();
  });
}
for (const id of ["search", "label", "fix"]) byId(id).addEventListener(id === "search" ? "input" : "change", filter);
byId("previous").addEventListener("click", () => turn(-1));
byId("next").addEventListener("click", () => turn(1));
sort();
