// Fills in page.html.

function tableSection({title, remark, headings, rows}) {
  const rowOf = cells => {
    if (cells.length > 1) return element("tr", ...cells.map(cell => element("td", cell)));
    return element("tr", Object.assign(element("th", cells[0]), {colSpan: headings.length}));
  };
  const head = element("thead", element("tr", ...headings.map(heading => element("th", heading))));
  const section = element("section", element("h2", title), Object.assign(element("p", remark), {className: "remark"}));
  if (rows.length > 0) section.append(element("table", head, element("tbody", ...rows.map(rowOf))));
  return section;
}

function showRuns() {
  document.querySelector("main").hidden = false;
  document.getElementById("tables").append(...summary.tables.map(tableSection));

  const colored = summary.types.slice(0, palette.length);
  if (summary.types.length > palette.length) colored[palette.length - 1] = "other types";
  document.getElementById("legend").append(...colored.map((name, type) => legendEntry(palette[type], name)));
  document.getElementById("sides").append(
      legendEntry(sideColors.cores, "ran on the CPU"), legendEntry(sideColors.device, `ran on ${deviceWord}`));

  const timeline = new Timeline(document.getElementById("timeline"));
  const plots = costPlots();
  document.getElementById("costs").append(...plots.map(plot => plot.figure));
  const drawAll = () => [timeline, ...plots].forEach(each => each.draw());
  drawAll();
  matchMedia("(prefers-color-scheme: dark)").onchange = drawAll;
  const controls = new Controls(timeline);
  addEventListener("resize", () => controls.refresh());
}

document.title = `${summary.title} · Tandem report`;
document.getElementById("file").append(summary.title);
document.getElementById("opening").append(summary.opening.join(" "));
if (runs.count > 0) showRuns();
