"use strict";

function showOnHover(svg, points) {
  const tip = document.getElementById("tip");
  const ring = document.createElementNS(svg.namespaceURI, "circle");
  for (const [name, value] of Object.entries({ r: 0, fill: "none", stroke: "#000", "stroke-width": 1 })) {
    ring.setAttribute(name, value);
  }
  svg.append(ring);

  function hide() {
    tip.hidden = true;
    ring.setAttribute("r", 0);
  }

  function show(event) {
    const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    let nearest = null;
    let distance = 8;
    for (const point of points) {
      const away = Math.hypot(point[0] - at.x, point[1] - at.y);
      if (away < distance) [nearest, distance] = [point, away];
    }
    if (!nearest) return hide();
    ring.setAttribute("cx", nearest[0]);
    ring.setAttribute("cy", nearest[1]);
    ring.setAttribute("r", 4.5);
    tip.textContent = nearest[2];
    tip.hidden = false;
    const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, room))}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
  }

  svg.addEventListener("pointermove", show);
  svg.addEventListener("pointerdown", show);
  svg.addEventListener("pointerleave", hide);
}

function sortBy(head) {
  const body = head.closest("table").tBodies[0];
  const sign = head.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of head.parentNode.children) other.removeAttribute("aria-sort");
  head.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const words = new Intl.Collator("en", { numeric: true });
  const compare = head.classList.contains("n")
    ? (a, b) => a.dataset.value - b.dataset.value
    : (a, b) => words.compare(a.textContent, b.textContent);
  const cells = [...body.rows].map((row) => row.cells[head.cellIndex]);
  // Empty cells go last in either direction.
  cells.sort((a, b) => !a.textContent - !b.textContent || sign * compare(a, b));
  body.append(...cells.map((cell) => cell.parentNode));
}

for (const data of document.querySelectorAll("figure > script")) {
  showOnHover(data.parentNode.querySelector("svg"), JSON.parse(data.textContent));
}
for (const head of document.querySelectorAll("th")) head.addEventListener("click", () => sortBy(head));
