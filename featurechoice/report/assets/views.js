// One view at a time, named in the address, so that reload, Back and links all work.
const views = [...document.querySelectorAll(".view")];
const painters = byId("shortlist") ? { overview: showLeaders, text: showText, pair: showPair } : {};
const reportTitle = byId("overview").querySelector("h1").textContent;

function showView(moveFocus) {
  const [name, ...rest] = location.hash
    .slice(1)
    .split("/")
    .map((part) => ifAllowed(() => decodeURIComponent(part)) ?? part);
  const view = views.find(({ id }) => id === name) ?? views[0];
  for (const other of views) other.classList.toggle("current", other === view);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view.id}` ? "page" : null;
  document.body.dataset.view = view.id;
  fill(byId("sheets"));
  painters[view.id]?.(rest);
  const heading = view.querySelector("h1");
  document.title = view === views[0] ? reportTitle : `${heading.textContent} · ${reportTitle}`;
  // Coming back, the reader returns to the link by which they left.
  const { left, scroll } = history.state ?? {};
  const part = byId(`${view.id}-${rest[0]}`);
  const link = [...view.querySelectorAll("a")].find((candidate) => candidate.getAttribute("href") === left);
  if (moveFocus) (link ?? part ?? heading).focus({ preventScroll: true });
  if (part && scroll === undefined) part.scrollIntoView();
  else scrollTo(0, scroll ?? 0);
}

document.addEventListener("click", ({ target }) => {
  const link = target.closest('a[href^="#"]');
  if (!link) return;
  noteInHistory({ left: link.getAttribute("href"), scroll: scrollY });
  if (link.hash === location.hash) document.querySelector(".view.current h1").focus();
});

// Paper cannot be unfolded or paged through.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = [...document.querySelectorAll("details.unfolds:not([open])")];
  unfolded.forEach((details) => (details.open = true));
  if (byId("shortlist") && !byId("rest").hidden && document.body.dataset.view === "shortlist")
    showShortlist(MOST_PRINTED);
});
addEventListener("afterprint", () => {
  unfolded.forEach((details) => (details.open = false));
  fill(byId("sheets"));
});
for (const button of document.querySelectorAll("button.print")) button.onclick = () => print();

if (byId("shortlist")) {
  byId("print-feedback").onclick = () => {
    fill(byId("sheets"), listedTexts().slice(0, MOST_PRINTED).map(feedbackSheet));
    print();
  };
  showWeights();
  showShortlist();
}
history.scrollRestoration = "manual";
addEventListener("hashchange", () => showView(true));
document.body.classList.add("scripted");
showView(false);
