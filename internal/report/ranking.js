for (const ranking of document.querySelectorAll(".ranking")) {
  const body = ranking.querySelector("tbody");
  const headings = [...ranking.querySelectorAll("th")];
  const rows = [...body.rows];

  const search = document.createElement("input");
  search.type = "search";
  search.placeholder = search.ariaLabel = `Search ${rows.length.toLocaleString("en")} rows`;
  search.addEventListener("input", () => {
    const words = search.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every(word => text.includes(word));
    }
  });
  ranking.parentElement.prepend(search);

  headings.forEach((heading, column) => {
    if (!heading.textContent) return;

    const numeric = heading.classList.contains("number");
    const number = cell => Number(cell.dataset.value ?? -Number.MAX_VALUE);
    const compare = numeric ? (a, b) => number(a) - number(b) : (a, b) => a.textContent.localeCompare(b.textContent);

    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);

    // The first click puts numbers in falling order, and text in rising order.
    heading.addEventListener("click", () => {
      const falling = heading.ariaSort ? heading.ariaSort === "ascending" : numeric;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = falling ? "descending" : "ascending";

      body.replaceChildren();
      body.append(...[...rows].sort((a, b) => (falling ? -1 : 1) * compare(a.cells[column], b.cells[column])));
    });
  });
}
