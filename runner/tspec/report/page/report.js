"use strict";
const PAGE = 200;
const all = (selector) => [...document.querySelectorAll(selector)];
const form = document.getElementById("filters");
const filters = form.elements;
const columns = all("#matrix thead th + th").map((heading) => heading.dataset);
const rows = all("#matrix tbody tr");
const casesByRow = JSON.parse(document.getElementById("data").textContent);
const list = document.querySelector("#cases tbody");
const more = document.getElementById("more");
const AXES = ["dtype", "device", "backend"];
let matching = [];

function applyFilters() {
  const text = filters.text.value.trim().toLowerCase();
  const allows = (name, value) => ["", value].includes(filters[name].value);
  const open = columns.map((column) => AXES.every((axis) => allows(axis, column[axis])));
  const anyColumn = AXES.every((axis) => !filters[axis].value);
  const wanted = filters.status.value || filters.change.value;
  // `add[` means that spec alone, and not `my_add` too.
  const hasText = text.endsWith("[") ? (id) => `${id}[`.startsWith(text) : (id) => id.includes(text);
  const findings = new Set();
  matching = casesByRow.flatMap((cases, row) => {
    const found = cases.filter(
      ([id, status, column, , , change]) =>
        allows("status", status) && allows("change", change) && (open[column] ?? anyColumn) && hasText(id.toLowerCase()),
    );
    for (const [, , , own] of found) for (const finding of own) findings.add(`finding-${row}-${finding}`);
    rows[row].hidden = !found.length && (Boolean(text || wanted) || !anyColumn);
    return found;
  });
  for (const article of all("#findings article")) article.hidden = !findings.has(article.id);
  document.getElementById("hidden-columns").textContent = open
    .map((shown, column) => (shown ? "" : `#matrix tr > :nth-child(${column + 2}) { display: none }`))
    .join("");
  const order = [...filters.status.options].map((option) => option.value);
  matching = order.flatMap((status) => matching.filter((entry) => entry[1] === status));
  list.replaceChildren();
  showMore();
}

function badge(word) {
  return Object.assign(document.createElement("span"), { className: `badge ${word}`, textContent: word });
}

function showMore() {
  for (const [id, status, , , message, change] of matching.slice(list.rows.length, list.rows.length + PAGE)) {
    const row = list.insertRow();
    row.insertCell().append(badge(status), ...(change ? [" ", badge(change)] : []));
    row.insertCell().textContent = id;
    row.insertCell().textContent = message;
  }
  more.hidden = list.rows.length === matching.length;
  document.getElementById("shown").textContent = `${list.rows.length} of ${matching.length.toLocaleString("en")}`;
}

function showCasesOf(cell) {
  const row = cell.parentElement;
  const column = columns[cell.cellIndex - 1];
  filters.text.value = `${row.querySelector("a").textContent}[`;
  for (const axis of AXES) filters[axis].value = column?.[axis] ?? "";
  applyFilters();
}

async function copy(button) {
  const source = button.previousElementSibling;
  getSelection().selectAllChildren(source);
  // A page served over plain HTTP has no clipboard API.
  const copied = navigator.clipboard
    ? await navigator.clipboard.writeText(source.textContent).then(() => true, () => false)
    : document.execCommand("copy");
  button.textContent = copied ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function drawErrorMap(canvas) {
  const shares = canvas.dataset.shares.match(/../g).map((digits) => parseInt(digits, 16));
  const image = new ImageData(canvas.width, canvas.height);
  // One wrong element among thousands in a cell must still stand out.
  shares.forEach((share, cell) => image.data.set([225, 29, 46, share && 130 + share / 2], 4 * cell));
  canvas.getContext("2d").putImageData(image, 0, 0);
  const shape = JSON.parse(canvas.dataset.shape);
  const [down, across] = JSON.parse(canvas.dataset.cell);
  const readout = canvas.parentElement.querySelector("output");
  canvas.onmouseleave = () => (readout.value = "");
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const x = Math.min(Math.floor((offsetX / canvas.clientWidth) * canvas.width), canvas.width - 1);
    const y = Math.min(Math.floor((offsetY / canvas.clientHeight) * canvas.height), canvas.height - 1);
    const wrong = Math.ceil(shares[y * canvas.width + x] / 2.55);
    readout.value = `[${indexOf(y * down * (shape.at(-1) ?? 1) + x * across, shape).join(", ")}]: ${wrong}% wrong`;
  };
}

function indexOf(offset, shape) {
  const strides = shape.map((_, dim) => shape.slice(dim + 1).reduce((product, size) => product * size, 1));
  return shape.map((size, dim) => Math.floor(offset / strides[dim]) % size);
}

form.oninput = applyFilters;
form.onsubmit = (event) => event.preventDefault();
form.onreset = () => setTimeout(applyFilters);
more.onclick = showMore;
document.onclick = ({ target }) => {
  if (target.matches(".copy")) copy(target);
  if (target.matches("#matrix button, #matrix a[href='#cases']")) showCasesOf(target.parentElement);
};
all("canvas").forEach(drawErrorMap);
applyFilters();
