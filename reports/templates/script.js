"use strict";
// The page is complete without this script, which adds sorting, filtering and the slider.

function sortBy(table, column) {
  const headings = [...table.tHead.rows[0].cells];
  const sign = headings[column].getAttribute("aria-sort") === "ascending" ? -1 : 1;
  headings.forEach((each) => each.removeAttribute("aria-sort"));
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

function addFilter(table) {
  const input = Object.assign(document.createElement("input"), {
    type: "search", className: "filter", placeholder: "Filter rows",
  });
  input.setAttribute("aria-label", `Filter ${table.parentNode.getAttribute("aria-label")}`);
  input.addEventListener("input", () => {
    const wanted = input.value.trim().toLowerCase();
    for (const row of table.tBodies[0].rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
  });
  table.parentNode.before(input);
}

for (const table of document.querySelectorAll("table[data-sortable]")) {
  [...table.tHead.rows[0].cells].forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(table, column));
    heading.append(button);
  });
  if (table.tBodies[0].rows.length > 5 || table.closest(".leaderboard")) addFilter(table);
}

for (const slider of document.querySelectorAll(".slider")) {
  const data = JSON.parse(slider.querySelector("script").textContent);
  const input = (name) => slider.querySelector(`input[name=${name}], select[name=${name}]`);
  const output = (name) => slider.querySelector(`output[name=${name}]`);
  const model = () => data.models[input("model").selectedIndex];

  const update = () => {
    const at = input("cut").valueAsNumber;
    const [tp, fp] = [model().tp[at], model().fp[at]];
    const [fn, tn] = [Math.max(0, data.positives - tp), Math.max(0, data.negatives - fp)];
    for (const [name, count] of Object.entries({ tp, fp, fn, tn })) {
      output(name).value = count.toLocaleString("en", { maximumFractionDigits: 1 });
      const actual = name === "tp" || name === "fn" ? data.positives : data.negatives;
      output(name).parentNode.style.setProperty("--s", count / (actual || 1));
    }
    const cost = (fp * input("fp").value + fn * input("fn").value) / (data.positives + data.negatives);
    const shares = { precision: tp / (tp + fp || 1), recall: tp / (data.positives || 1), cost };
    for (const [name, value] of Object.entries({ ...shares, cut: model().cuts[at] })) {
      output(name).value = value.toFixed(3);
    }
    input("cut").setAttribute("aria-valuetext", output("cut").value);
  };
  const reset = () => {
    input("cut").max = model().cuts.length - 1;
    input("cut").value = model().start;
    update();
  };
  slider.addEventListener("input", (event) => (event.target.name === "model" ? reset() : update()));
  reset();
  slider.hidden = false;
}
