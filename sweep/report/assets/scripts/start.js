// Brings the page to life.

setTheme(prefersDark.matches ? "dark" : "light");
arrange();
showPane(location.hash.slice(1));
fixColumns();
const runsLoaded = LIVE ? takeState({ opening: true }).catch(showTrouble) : unpack(byId("run-data")).json().then(takeRuns);
watchFigures();
runsLoaded.then(() => {
  showTicks();
  listRuns();
  return LIVE ? follow() : drawTheRest();
});
