// Routing, the filter form and the keyboard shortcuts. The URL's fragment names the current view:
// a tab (#stories), an item (#story-2, #article-7) or a mention (#article-7-0).

const SEARCH_DELAY_MS = 120;
const getElement = (id) => document.getElementById(id);
const [form, list, view] = ["filters", "list", "view"].map(getElement);
const main = document.querySelector("main");
const TABS = {
  stories: { items: stories, nouns: ["story", "stories"], render: renderStory },
  articles: { items: articles, nouns: ["article"], render: renderArticle },
};

let filter;
let matches; // the matching items of each tab
let current = {}; // the tab and item that are rendered

function parseRoute() {
  const [name, number, mentionIndex] = location.hash.slice(1).split("-");
  const tab = { story: "stories", article: "articles" }[name] ?? name;
  if (getElement(`tab-${tab}`)?.hidden !== false)
    return { tab: stories.length ? "stories" : "articles" };
  const item = TABS[tab]?.items[number - 1];
  return { tab, item, mention: item?.mentions?.[mentionIndex] };
}

function renderListRow(item, filter) {
  const matchCount = item.events.filter((event) => filter.matchesFields(event)).length;
  const facts = item.articles
    ? [formatDateRange(item.articles), formatCount(item.articles.length, "article")]
    : [item.date?.text, item.source];
  const title = createElement("strong", { dir: "auto" }, item.title);
  return createElement(
    "li",
    {},
    createElement(
      "a",
      { href: item.hash },
      title,
      renderByline(facts, filter.hasFields && formatCount(matchCount, "matching event")),
    ),
  );
}

function renderList(tab, item) {
  const { items, nouns } = TABS[tab];
  const rows = renderPagedList(
    createElement("ul"),
    matches[tab],
    (row) => renderListRow(row, filter),
    PAGE_SIZE + matches[tab].indexOf(item),
  );
  list.replaceChildren(
    createElement("p.count", {}, formatMatchCount(matches[tab].length, items.length, ...nouns)),
    ...rows,
  );
  list.scrollTop = 0;
}

function renderView(tab, item) {
  const width = main.clientWidth || innerWidth;
  if (tab === "events") return renderEvents(filter, width);
  if (tab === "results") return [];
  const { items, nouns, render } = TABS[tab];
  if (!item)
    return renderEmpty(items.length ? `No ${nouns[0]} matches.` : "There are no articles.");
  return [createElement("a.back", { href: `#${tab}` }, `All ${tab}`), render(item, filter, width)];
}

/** Bring the page up to date with the route and, if `isFilterChanged`, with the filter. */
function renderPage(isFilterChanged) {
  const { tab, item: chosenItem, mention } = parseRoute();
  const item = chosenItem ?? matches[tab]?.[0];
  const findRow = () => item && list.querySelector(`a[href="${item.hash}"]`);
  const hadFocus = view.contains(document.activeElement);
  // A narrow screen shows the list until an item is chosen.
  document.body.dataset.pane =
    tab in TABS && !chosenItem && TABS[tab].items.length > 1 ? "list" : "view";
  document.title = `${item?.title ?? getElement(`tab-${tab}`).firstChild.data.trim()} · eventlens`;
  for (const link of document.querySelectorAll(".toolbar nav a"))
    link.ariaCurrent = link.id === `tab-${tab}` ? "page" : null;
  list.hidden = !(TABS[tab]?.items.length > 1);
  getElement("results").hidden = tab !== "results";
  form.hidden = tab === "results";

  if (!list.hidden && (isFilterChanged || tab !== current.tab || !findRow())) renderList(tab, item);
  if (isFilterChanged || tab !== current.tab || item !== current.item) {
    view.replaceChildren(createElement("div", {}, renderView(tab, item)));
    if (tab !== current.tab || item !== current.item)
      main.scrollTop = document.documentElement.scrollTop = 0;
    if (hadFocus) main.focus({ preventScroll: true });
  }
  current = { tab, item };
  list.querySelector("[aria-current]")?.removeAttribute("aria-current");
  findRow()?.setAttribute("aria-current", "true");
  if (chosenItem) findRow()?.scrollIntoView({ block: "nearest" });
  if (mention && !isFilterChanged) selectMention(mention);
  highlightSearch();
}

function selectMention(mention) {
  const mark = view.querySelector(`mark[data-mentions~="${mention.index}"]`);
  mark.focus({ preventScroll: true });
  mark.scrollIntoView({ block: "nearest" });
}

function highlightSearch() {
  highlightMatches(
    document.querySelectorAll("#list strong, #view :is(h2, .text, .passage)"),
    filter.patterns,
  );
}

function applyFilter() {
  const formData = new FormData(form);
  filter = new Filter(formData);
  matches = {
    stories: stories.filter((story) => filter.matchesStory(story)),
    articles: articles.filter((article) => filter.matchesArticle(article)),
  };
  const counts = {
    stories: matches.stories.length,
    articles: matches.articles.length,
    events: allEvents.filter((event) => filter.matchesEvent(event)).length,
  };
  for (const [tab, count] of Object.entries(counts))
    getElement(`tab-${tab}`).lastElementChild.textContent = formatNumber(count);
  const showSelection = (name, text) =>
    (getElement(`filter-${name}`).querySelector("b").textContent = text || "");
  for (const name of FACETS) showSelection(name, formData.getAll(name).length);
  const formatLimit = (day) => (Number.isFinite(day) ? formatFullDay(day) : "…");
  showSelection(
    "date",
    filter.hasDates && [...new Set([filter.from, filter.to])].map(formatLimit).join(" – "),
  );
  getElement("clear").hidden = !filter.isActive;
  getElement("status").textContent =
    `${formatCount(counts.articles, "article")}, ${formatCount(counts.events, "event")}`;

  // An open item that no longer matches gives way to the first one that does.
  const { tab, item } = parseRoute();
  if (item && !matches[tab].includes(item)) history.replaceState(null, "", `#${tab}`);
  renderPage(true);
}

/** Set the date filter to a range of days, narrowing any that is set. An end may be infinite. */
function setDateFilter(from, to) {
  const formatLimit = (day) => (Number.isFinite(day) ? formatIsoDay(day) : "");
  form.elements.from.value = formatLimit(Math.max(from, filter.from));
  form.elements.to.value = formatLimit(Math.min(to, filter.to));
  applyFilter();
}

/** Fill a facet's menu with a checkbox for each value that occurs, and the number of its events. */
function renderFacet(name, labels) {
  const counts = new Map();
  for (const article of articles)
    for (const mention of article.mentions) counts.set(mention[name] ?? UNKNOWN, 0);
  for (const event of allEvents)
    counts.set(event[name] ?? UNKNOWN, (counts.get(event[name] ?? UNKNOWN) ?? 0) + 1);
  const known = labels ? Object.keys(labels) : [...counts.keys()].filter(Boolean).sort();
  const renderName = (value) =>
    name === "ground"
      ? renderGround(value)
      : createElement("span", {}, value ? (labels?.[value][0] ?? value) : "Unknown");
  const renderOption = (value) =>
    createElement(
      "label",
      { title: labels?.[value]?.[1] },
      createElement("input", { type: "checkbox", name, value }),
      renderName(value),
      createElement("small", {}, formatNumber(counts.get(value))),
    );
  const menu = getElement(`filter-${name}`);
  menu.lastElementChild.append(
    ...[...known, UNKNOWN].filter((value) => counts.has(value)).map(renderOption),
  );
  menu.hidden = !known.some((value) => counts.has(value));
}

function handleShortcut(event) {
  const openMenu = document.querySelector(".menu[open]");
  if (event.key === "Escape" && openMenu) {
    openMenu.open = false;
    openMenu.firstElementChild.focus();
  }
  if (
    event.ctrlKey ||
    event.metaKey ||
    event.altKey ||
    event.target.matches("select, input:not([type=checkbox])")
  )
    return;
  if (event.key === "/") {
    event.preventDefault();
    form.elements.query.select();
    form.elements.query.focus();
  }
  const items = matches[current.tab];
  const next = items?.[items.indexOf(current.item) + { j: 1, k: -1 }[event.key]];
  if (next) location.hash = next.hash;
}

function handleClick(event) {
  for (const menu of document.querySelectorAll(".menu[open]"))
    if (!menu.contains(event.target)) menu.open = false;
  // A link to the current fragment fires no hashchange event.
  if (event.target.closest("a")?.getAttribute("href") === location.hash) setTimeout(renderPage);
  if (event.target.closest(".more")) highlightSearch();
}

let searchTimer;
form.addEventListener("input", (event) => {
  clearTimeout(searchTimer);
  if (event.target.name === "query") searchTimer = setTimeout(applyFilter, SEARCH_DELAY_MS);
  else applyFilter();
});
form.addEventListener("reset", () => {
  form.elements.query.focus();
  setTimeout(applyFilter); // the fields are cleared after this event
});
form.addEventListener("submit", (event) => event.preventDefault());
for (const menu of document.querySelectorAll(".menu")) {
  menu.addEventListener("focusout", ({ relatedTarget }) => {
    if (relatedTarget && !menu.contains(relatedTarget)) menu.open = false;
  });
}
getElement("skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", () => renderPage(false));
addEventListener("keydown", handleShortcut);
addEventListener("click", handleClick);

getElement("tab-stories").hidden = !stories.length;
renderFacet("type");
renderFacet("ground", grounds);
renderFacet("factuality", factualities);
applyFilter();
renderPage(false);
