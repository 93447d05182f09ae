// The page reads without this script. It adds quicker tips, the search of pages, and links that open what they lead to.
// Listeners are on the window, so that sections may be added later.
const tip = document.getElementById("tip");
const MARGIN = 8;

function showTip(element, x, y) {
  tip.hidden = !element;
  if (!element) return;
  // The browser's own tips are slow to appear, and never do on a phone.
  if (element.title) element.dataset.tip = element.ariaLabel = element.title;
  element.removeAttribute("title");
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
  showTip(element?.closest("main [title], [data-tip]"), x, y);
  lightRibbons(element?.closest("[data-box]"));
}

// A flow chart is one stop for the Tab key, and the up and down arrows walk through its boxes.
function walkBoxes(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const chart = event.target.closest(".scroller");
  if (!step || !chart) return;
  event.preventDefault();
  const boxes = [...chart.querySelectorAll("[data-box]")];
  const next = boxes[boxes.indexOf(event.target) + step] ?? chart;
  next.focus();
  const { x, y, width } = next.getBoundingClientRect();
  pointAt(next, x + width / 2, y);
}

function searchPages(text) {
  const wanted = text.trim().toLowerCase();
  const pages = [...document.querySelectorAll(".page")];
  for (const page of pages) page.hidden = !page.querySelector(".url").textContent.toLowerCase().includes(wanted);
  const more = document.getElementById("more-pages");
  more.open = more.firstElementChild.hidden = wanted !== "";
  document.getElementById("no-page").hidden = pages.some((page) => !page.hidden);
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (target?.matches(".page[hidden]")) searchPages((document.getElementById("page-search").value = ""));
  for (let part = target; part; part = part.parentElement) if (part.matches("details")) part.open = true;
  target?.scrollIntoView();
}

// Paper can't be clicked, so all is opened for it, apart from the less viewed pages' neighbours.
function openForPrint() {
  const closed = document.querySelectorAll("details:not([open], #more-pages .page)");
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
}

for (const name of ["pointermove", "pointerdown"]) {
  addEventListener(name, (event) => pointAt(event.target, event.clientX, event.clientY));
}
for (const name of ["wheel", "pointercancel", "focusout"]) addEventListener(name, () => pointAt(null));
addEventListener("keydown", (event) => (event.key === "Escape" ? pointAt(null) : walkBoxes(event)));
addEventListener("click", (event) => reveal(event.target.closest("a[href^='#']")?.hash ?? ""));
addEventListener("input", (event) => event.target.id === "page-search" && searchPages(event.target.value));
addEventListener("beforeprint", openForPrint);
reveal(location.hash);
