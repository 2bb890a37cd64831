// The table of scans: sorting, filtering, pages and enlarged pictures.
(() => {
  "use strict";
  const $ = (selector) => document.querySelector(selector);
  const table = $("#scans table"), body = table.tBodies[0];
  const pageSize = Number(table.dataset.pageSize);
  const collator = new Intl.Collator(undefined, { numeric: true });
  const rows = Array.from(body.rows, (element) => ({
    element,
    cells: Array.from(element.cells, (cell) => cell.textContent),
    pictured: element.querySelector("img") !== null,
  }));
  let page = 0;

  const cards = document.querySelectorAll("#lost article");
  for (const image of body.querySelectorAll("[data-card]")) {
    image.src = cards[image.dataset.card].querySelector("img").src;
  }

  function show(wanted) {
    const words = $("#filter").value.trim().toLowerCase(), onlyPictured = $("#pictured").checked;
    const found = rows.filter(({ cells, pictured }) =>
      (pictured || !onlyPictured) && cells.some((cell) => cell.toLowerCase().includes(words)));
    page = wanted;
    const start = page * pageSize, end = Math.min(start + pageSize, found.length);
    // Rows that are not shown stay in the document, in order.
    body.replaceChildren();
    for (const { element } of rows) {
      element.hidden = true;
      body.append(element);
    }
    for (const { element } of found.slice(start, end)) element.hidden = false;
    $("#showing").textContent = found.length
      ? `${start + 1}–${end} of ${found.length.toLocaleString("en")}`
      : "No scan matches";
    $("#previous").disabled = page === 0;
    $("#next").disabled = end === found.length;
  }

  function sortBy(heading) {
    const way = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", way > 0 ? "ascending" : "descending");
    const compare = heading.classList.contains("n")
      ? (a, b) => parseFloat(a) - parseFloat(b)
      : collator.compare;
    const column = heading.cellIndex;
    rows.sort(({ cells: { [column]: a } }, { cells: { [column]: b } }) =>
      a && b ? way * compare(a, b) : !a - !b); // empty cells go last either way
    show(0);
  }

  table.tHead.addEventListener("click", ({ target }) => {
    const heading = target.closest("th");
    if (heading?.querySelector("button")) sortBy(heading);
  });
  body.addEventListener("click", ({ target }) => {
    const thumb = target.closest(".thumb");
    if (!thumb) return;
    $("dialog h3").textContent = thumb.closest("tr").cells[1].textContent;
    $("dialog img").src = thumb.firstChild.src;
    $("dialog").showModal();
  });
  $("dialog").addEventListener("click", () => $("dialog").close());
  $("#filter").addEventListener("input", () => show(0));
  $("#pictured").addEventListener("input", () => show(0));
  $("#previous").addEventListener("click", () => show(page - 1));
  $("#next").addEventListener("click", () => show(page + 1));
  $("#pictured").parentNode.hidden = rows.every((row) => row.pictured);
  show(0);
})();
