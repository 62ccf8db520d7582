"use strict";
// The list of errors. Users' text reaches the page through textContent only.
const PAGE_SIZE = 25;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function rowsOf(data, run) {
  return run.errors.map(([place, prediction, severity]) => {
    const [id, texts, label, language] = data.examples[place];
    let kind = `${label} → ${prediction}`;
    if (data.scores) kind = severity > 0 ? "too high" : "too low";
    else if (data.positive !== null) kind = prediction === data.positive ? "false positive" : "false negative";
    return { place, id, texts, label, language, prediction, kind, severity: Math.abs(severity) };
  });
}

function columnsOf(data) {
  const examples = Object.values(data.examples);
  const sides = examples.length ? examples[0][1] : [];
  return [
    { title: "id", value: (row) => row.id },
    ...(examples.some((example) => example[3]) ? [{ title: "language", value: (row) => row.language }] : []),
    ...sides.map((_, side) => ({
      title: sides.length > 1 ? `text ${side + 1}` : "text",
      value: (row) => row.texts[side],
      className: "text",
    })),
    { title: "label", value: (row) => row.label },
    { title: "predicted", value: (row) => row.prediction },
    { title: data.scores ? "off by" : "confidence", value: (row) => row.severity },
  ];
}

function setUp(box) {
  const data = JSON.parse(box.querySelector("script").textContent);
  const [run, kind, search, more] = ["run", "kind", "search", "more"].map((name) => box.querySelector(`[name=${name}]`));
  const columns = columnsOf(data);
  const collator = new Intl.Collator(undefined, { numeric: true });
  let rows = [], sorted = columns.at(-1), direction = -1, limit = PAGE_SIZE;

  function draw() {
    const wanted = search.value.toLowerCase();
    const holds = (row) => [row.id, row.language, ...row.texts].some((text) => text.toLowerCase().includes(wanted));
    const found = rows.filter((row) => (!kind.value || row.kind === kind.value) && holds(row));
    found.sort((one, other) => {
      const [a, b] = [sorted.value(one), sorted.value(other)];
      return direction * (typeof a === "number" ? a - b : collator.compare(a, b)) || one.place - other.place;
    });
    const cell = (row, { value, className = "" }) => {
      const shown = typeof value(row) === "number" ? value(row).toFixed(3) : value(row);
      return element("td", { textContent: shown, dir: "auto", className });
    };
    const lines = found.slice(0, limit).map((row) => element("tr", {}, ...columns.map((column) => cell(row, column))));
    box.querySelector("tbody").replaceChildren(...lines);
    for (const column of columns) {
      column.header.ariaSort = column !== sorted ? null : direction > 0 ? "ascending" : "descending";
    }
    const { wrong } = data.runs[run.value];
    const whole = wrong > rows.length ? `the worst ${rows.length} of ${wrong}` : wrong;
    box.querySelector("output").textContent = `${found.length} of ${whole} errors`;
    more.hidden = found.length <= limit;
  }

  function chooseRun() {
    rows = rowsOf(data, data.runs[run.value]);
    const kinds = [...new Set(rows.map((row) => row.kind))].sort(), before = kind.value;
    kind.replaceChildren(new Option("all", ""), ...kinds.map((name) => new Option(name, name, false, name === before)));
    draw();
  }

  for (const column of columns) {
    const onclick = () => {
      [sorted, direction] = [column, column === sorted ? -direction : 1];
      draw();
    };
    column.header = element("th", { scope: "col" }, element("button", { textContent: column.title, onclick }));
    box.querySelector("thead tr").append(column.header);
  }
  run.append(...data.runs.map(({ name }, place) => new Option(name, place)));
  run.onchange = chooseRun;
  kind.onchange = search.oninput = draw;
  more.onclick = () => {
    limit *= 4;
    draw();
  };
  chooseRun();
}

document.querySelectorAll(".errors").forEach(setUp);
