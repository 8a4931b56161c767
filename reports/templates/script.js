"use strict";
// The page is complete without this script, which adds sorting, filtering and the slider.

function sortBy(table, column) {
  const headings = [...table.tHead.rows[0].cells];
  const sign = headings[column].getAttribute("aria-sort") === "ascending" ? -1 : 1;
  headings.forEach((heading) => heading.removeAttribute("aria-sort"));
  headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const rows = [...table.tBodies[0].rows].sort((a, b) => {
    const [x, y] = [a.cells[column], b.cells[column]];
    const missing = !("v" in x.dataset) - !("v" in y.dataset);
    if (missing) return missing; // Rows with no value stay last, whichever way.
    if ("v" in x.dataset) return sign * (x.dataset.v - y.dataset.v);
    return sign * x.textContent.localeCompare(y.textContent, undefined, { numeric: true });
  });
  table.tBodies[0].append(...rows);
}

function addSorting(table) {
  [...table.tHead.rows[0].cells].forEach((heading, column) => {
    const button = document.createElement("button");
    const link = heading.querySelector("a");
    if (link) { // The name leads to its dataset, so the metric below it sorts.
      button.setAttribute("aria-label", `Sort by ${link.textContent}`);
    }
    button.append(...[...heading.childNodes].filter((node) => node !== link));
    button.addEventListener("click", () => sortBy(table, column));
    heading.append(button);
  });
}

function addFilter(table) {
  const box = table.parentNode;
  const input = Object.assign(document.createElement("input"), {
    type: "search", className: "filter", placeholder: "Filter rows", autocomplete: "off",
  });
  input.setAttribute("aria-label", `Filter ${box.getAttribute("aria-label")}`);
  const count = box.parentNode.querySelector(".count") ?? box.insertAdjacentElement("afterend", document.createElement("p"));
  const whole = count.textContent;
  count.className = "note count";
  count.setAttribute("role", "status");
  input.addEventListener("input", () => {
    const wanted = input.value.trim();
    const rows = [...table.tBodies[0].rows];
    for (const row of rows) row.hidden = !row.textContent.toLowerCase().includes(wanted.toLowerCase());
    const shown = rows.filter((row) => !row.hidden).length;
    count.textContent = wanted ? `${shown || "None"} of ${rows.length} rows match “${wanted}”.` : whole;
    count.classList.toggle("filtered", Boolean(wanted));
  });
  box.before(input);
}

function addSlider(slider) {
  const data = JSON.parse(slider.querySelector("script").textContent);
  const control = (name) => slider.querySelector(`:is(input, select, button)[name=${name}]`);
  const output = (name) => slider.querySelector(`output[name=${name}]`);
  const model = () => data.models[control("model").selectedIndex];
  const missed = (at) => Math.max(0, data.positives - model().tp[at]);
  const costAt = (at) => model().fp[at] * control("fp").value + missed(at) * control("fn").value;
  const update = () => {
    const at = control("cut").valueAsNumber;
    const [tp, fp, cut] = [model().tp[at], model().fp[at], model().cuts[at]];
    for (const [name, count] of Object.entries({ tp, fp, fn: missed(at), tn: Math.max(0, data.negatives - fp) })) {
      output(name).value = count.toLocaleString("en", { maximumFractionDigits: 1 });
      const actual = name === "tp" || name === "fn" ? data.positives : data.negatives;
      output(name).parentNode.style.setProperty("--s", count / (actual || 1));
    }
    const priced = control("fp").validity.valid && control("fn").validity.valid;
    const cost = costAt(at) / (data.positives + data.negatives);
    slider.querySelector(".alert").hidden = priced;
    control("cheapest").disabled = !priced;
    output("cost").value = !priced ? "–" : cost && cost < 0.1 ? cost.toPrecision(3) : cost.toFixed(3);
    output("precision").value = (tp / (tp + fp || 1)).toFixed(3);
    output("recall").value = (tp / (data.positives || 1)).toFixed(3);
    // Three digits of the distance from 0 or from 1, where thresholds lie close together.
    const near = Math.min(Math.abs(cut), Math.abs(1 - cut)) || 1;
    const places = Math.min(11, Math.max(3, 2 - Math.floor(Math.log10(near))));
    output("cut").value = cut.toFixed(places).replace(/(\.\d{3}\d*?)0+$/, "$1");
    control("cut").setAttribute("aria-valuetext", output("cut").value);
  };
  const moveTo = (at) => {
    control("cut").max = model().cuts.length - 1;
    control("cut").value = at;
    update();
  };
  slider.addEventListener("input", (event) => (event.target.name === "model" ? moveTo(model().start) : update()));
  control("own").addEventListener("click", () => moveTo(model().start));
  control("cheapest").addEventListener("click", () => {
    const costs = model().cuts.map((_, at) => costAt(at));
    moveTo(costs.lastIndexOf(Math.min(...costs)));
  });
  // After Back, a browser may put old values into the controls, and tells no one.
  window.addEventListener("pageshow", () => setTimeout(() => moveTo(control("cut").valueAsNumber)));
  moveTo(model().start);
  slider.hidden = false;
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  for (let part = target?.closest("details"); part; part = part.parentNode.closest("details")) part.open = true;
  target?.scrollIntoView();
}

for (const table of document.querySelectorAll("table[data-sortable]")) {
  addSorting(table);
  if (table.tBodies[0].rows.length > 5 || table.closest(".leaderboard")) addFilter(table);
}
document.querySelectorAll(".slider").forEach(addSlider);
for (const part of document.querySelectorAll("[data-needs-script]")) part.hidden = false;
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  // In a notebook's frame the page has no address, and following the link would leave it.
  if (location.protocol === "about:") event.preventDefault();
  reveal(link.getAttribute("href"));
});
window.addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);

let openedForPrint = [];
window.addEventListener("beforeprint", () => {
  openedForPrint = [...document.querySelectorAll("details:not([open])")];
  for (const part of openedForPrint) part.open = true;
});
window.addEventListener("afterprint", () => {
  for (const part of openedForPrint) part.open = false;
});
