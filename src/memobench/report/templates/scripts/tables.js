// Sorts and filters the report's tables, and remembers which folds are open.
const collator = new Intl.Collator("en", { numeric: true });

// A cell's number, or its words, or null if it has no value.
function sortKey(cell) {
  const text = (cell.dataset.sort ?? cell.firstChild?.textContent ?? "").trim();
  const digits = text.replace("−", "-").replace(/^[<≥[]\s*|,(?=\d)/g, "");
  const number = cell.matches(".number") ? Number.parseFloat(digits) : Number(digits);
  return text === "" || text === "–" ? null : Number.isNaN(number) ? text : number;
}

function inOrder(first, second, direction) {
  if (first === null || second === null) return (first === null) - (second === null);
  const numbers = typeof first === "number" && typeof second === "number";
  return direction * (numbers ? first - second : collator.compare(first, second));
}

function makeSortable(table) {
  const name = `sort-${table.dataset.name}`;
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const titles = [...table.querySelectorAll("th[data-column]")];
  // The address holds the column's number from 1, negative for descending.
  const apply = () => {
    const sort = Number(address.get(name));
    const chosen = titles.find((title) => Number(title.dataset.column) === Math.abs(sort));
    const key = (row) => sortKey(row.cells[Math.abs(sort) - 1]);
    const total = (row) => row.classList.contains("strong");
    const sorted = chosen ? [...rows].sort((a, b) => total(a) - total(b) || inOrder(key(a), key(b), Math.sign(sort))) : rows;
    if (sorted.some((row, place) => row !== body.rows[place])) sorted.forEach((row) => body.append(row));
    for (const title of titles) title.ariaSort = title !== chosen ? null : sort > 0 ? "ascending" : "descending";
  };
  for (const title of titles) {
    const column = Number(title.dataset.column);
    title.append(button("sort", "", () => {
      address.set({ [name]: { [column]: -column, [-column]: "" }[address.get(name)] ?? column });
      apply();
    }, ...title.childNodes));
  }
  address.watch(apply);
}

function makeTaskFilters(table) {
  const [run, failing] = [$("tasks-run"), $("tasks-failing")];
  const apply = () => {
    run.value = address.get("tasks-run");
    failing.checked = address.get("tasks-failing") === "1";
    const rows = [...table.tBodies[0].rows];
    for (const row of rows) {
      row.hidden = !["", row.dataset.run].includes(run.value) || (failing.checked && !("failing" in row.dataset));
    }
    $("tasks-shown").textContent = `${rows.filter((row) => !row.hidden).length} of ${counted(rows.length, "row")}`;
  };
  run.onchange = failing.onchange = () => {
    address.set({ "tasks-run": run.value, "tasks-failing": failing.checked ? 1 : "" });
    apply();
  };
  address.watch(apply);
}

function rememberFolds(folds) {
  address.watch(() => folds.forEach((fold, place) => {
    fold.open = address.get("open").split("-").includes(String(place));
  }));
  for (const fold of folds) {
    fold.ontoggle = () => address.set({ open: folds.flatMap((each, place) => (each.open ? [place] : [])).join("-") });
  }
}

document.querySelectorAll("table[data-name]").forEach(makeSortable);
document.querySelectorAll("#tasks table").forEach(makeTaskFilters);
rememberFolds([...document.querySelectorAll("main details")]);
