// The site's search takes a leading dash to mean "without this word", so `--seeds` would find nothing.
document.querySelector("[data-md-component=search-query]")?.addEventListener("input", ({ target }) => {
  const words = target.value.replace(/(^|\s)--(?=\w)/g, "$1");
  if (words !== target.value) target.value = words;
});
