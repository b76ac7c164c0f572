for (const data of document.querySelectorAll(".chart-data")) {
  Bokeh.embed.embed_item(JSON.parse(data.textContent));
}

for (const box of document.querySelectorAll(".switches input")) {
  box.addEventListener("change", () => {
    const plots = Bokeh.documents.flatMap((each) => each.roots());
    const plot = plots.find((each) => each.name === box.dataset.chart);
    for (const renderer of plot.renderers.filter((each) => each.name === box.value)) {
      renderer.visible = box.checked;
    }
  });
}

// A phone has no hover, so a tap shows what the cell's title says.
for (const cell of document.querySelectorAll(".diagnoses button")) {
  cell.addEventListener("click", () => {
    cell.closest("section").querySelector(".evidence").textContent = cell.title;
  });
}
