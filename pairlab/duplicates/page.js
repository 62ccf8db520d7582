const search = document.querySelector("input");
const entries = [...document.querySelectorAll("article")].map((entry) => ({
  entry,
  text: [...entry.querySelectorAll("h3, tbody th, td")].map((cell) => cell.textContent).join(" ").toLowerCase(),
}));

search.addEventListener("input", () => {
  const words = search.value.toLowerCase().split(/\s+/);
  for (const { entry, text } of entries) entry.hidden = !words.every((word) => text.includes(word));
  const shown = entries.filter(({ entry }) => !entry.hidden).length;
  document.querySelector("output").textContent = search.value ? `${shown} of ${entries.length}` : "";
});
