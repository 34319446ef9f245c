function setUpRuleTable() {
  const body = byId("lines").tBodies[0];
  const headings = [...byId("lines").querySelectorAll("th")];
  const rows = [...body.rows];
  for (const code of body.querySelectorAll("code")) code.replaceChildren(...highlighted(code.textContent));
  if (!byId("filter")) return; // a short list is read in its own order

  const collator = new Intl.Collator("en", { numeric: true });

  function sortBy(heading, column) {
    const current = heading.getAttribute("aria-sort");
    const order = current ? (current === "ascending" ? "descending" : "ascending") : heading.dataset.first;
    const sign = order === "ascending" ? 1 : -1;
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", order);
    const compare = (a, b) => {
      const [x, y] = [a.dataset.key, b.dataset.key];
      if (x === undefined) return sign * collator.compare(a.textContent, b.textContent);
      return x === "" || y === "" ? (x === "") - (y === "") : sign * (x - y); // empty cells go last either way
    };
    body.replaceChildren(...[...rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
  }

  headings.forEach((heading, column) => heading.addEventListener("click", () => sortBy(heading, column)));
  headings[0].setAttribute("aria-sort", "ascending");

  const texts = rows.map((row) =>
    [...row.cells]
      .map((cell) => cell.textContent)
      .join(" ")
      .toLowerCase(),
  );
  byId("filter").addEventListener("input", ({ target }) => {
    const wanted = target.value.trim().toLowerCase();
    rows.forEach((row, index) => (row.hidden = !texts[index].includes(wanted)));
    byId("nothing").hidden = rows.some((row) => !row.hidden);
  });
}

function revealRow(row) {
  if (row.hidden) {
    byId("filter").value = "";
    byId("filter").dispatchEvent(new Event("input"));
  }
  document.querySelector("#lines .found")?.classList.remove("found");
  row.classList.add("found");
  row.scrollIntoView({ block: "center" });
}
