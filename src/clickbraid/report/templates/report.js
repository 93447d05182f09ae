// The page reads without this script. It adds quicker tips, the choice of flows, and links that open a kind.
const tip = document.getElementById("tip");
const scope = document.getElementById("scope");
const MARGIN = 8;

function showTip(element, x, y) {
  tip.hidden = !element;
  if (!element) return;
  tip.textContent = element.dataset.tip;
  const { width, height } = tip.getBoundingClientRect();
  const fitsAbove = y - height > 2 * MARGIN;
  tip.style.left = `${Math.max(MARGIN, Math.min(x - width / 2, innerWidth - width - 2 * MARGIN))}px`;
  tip.style.top = `${fitsAbove ? y - height - 2 * MARGIN : y + 3 * MARGIN}px`;
}

function lightRibbons(box) {
  for (const ribbon of document.querySelectorAll(".lit")) ribbon.classList.remove("lit");
  const ribbons = box?.closest(".sankey").querySelectorAll(`[data-ends~="${box.dataset.box}"]`) ?? [];
  for (const ribbon of ribbons) ribbon.classList.add("lit");
}

function pointAt(element, x, y) {
  showTip(element?.closest("[data-tip]"), x, y);
  lightRibbons(element?.closest("[data-box]"));
}

function showFlows(id) {
  scope.value = id;
  for (const flows of document.querySelectorAll(".movement")) flows.hidden = flows.id !== id;
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target?.matches(".kind")) target.open = true;
  if (target?.matches(".movement")) showFlows(target.id);
  target?.scrollIntoView();
}

// A flow chart is one stop for the Tab key, and the up and down arrows walk through its boxes.
function walkBoxes(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const boxes = [...event.currentTarget.querySelectorAll("[data-box]")];
  const next = boxes[boxes.indexOf(event.target) + step] ?? event.currentTarget;
  next.focus();
  const { x, y, width } = next.getBoundingClientRect();
  pointAt(next, x + width / 2, y);
}

// The browser's own tips are slow to appear, and never do on a phone.
for (const element of document.querySelectorAll("main [title]")) {
  element.dataset.tip = element.ariaDescription = element.title;
  element.removeAttribute("title");
}
for (const chart of document.querySelectorAll(".scroller")) chart.addEventListener("keydown", walkBoxes);
for (const link of document.querySelectorAll("main a")) link.addEventListener("click", () => reveal(link.hash));
for (const name of ["pointermove", "pointerdown"]) {
  addEventListener(name, (event) => pointAt(event.target, event.clientX, event.clientY));
}
for (const name of ["wheel", "pointercancel", "focusout"]) addEventListener(name, () => pointAt(null));
addEventListener("keydown", (event) => event.key === "Escape" && pointAt(null));
scope.addEventListener("change", () => showFlows(scope.value));
reveal(location.hash);
