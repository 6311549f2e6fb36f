// Keeps the list of sweeps up to date.

document.documentElement.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";

(async () => {
  for (;;) {
    await pause(2000);
    if (document.hidden) continue;
    const response = await fetch("./").catch(() => null);
    byId("trouble").hidden = Boolean(response?.ok);
    if (response?.ok) morph(byId("report"), new DOMParser().parseFromString(await response.text(), "text/html").getElementById("report"));
  }
})();
