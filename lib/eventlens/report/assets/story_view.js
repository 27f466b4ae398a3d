// The view of a story, and the list of all events, which has the rows of a story's timeline.

const SUMMARY_LENGTH = 10;
const MAX_DISPUTES = 3; // these limits apply until "Show more" is pressed
const MAX_CLAIM_SOURCES = 5;
const MAX_STORY_ARTICLES = 20;
const FIELD_NAMES = new Map([
  ["count", "Number"],
  ["date", "Date"],
  ["factuality", "Whether it happened"],
]);

function formatDateRange(storyArticles) {
  const days = storyArticles
    .filter(isDated)
    .map(({ date }) => date)
    .sort((a, b) => a.first - b.first);
  if (!days.length) return "";
  const [first, last] = [days[0].text, days.at(-1).text];
  return first === last
    ? first
    : `${first.slice(-4) === last.slice(-4) ? first.slice(0, -5) : first} – ${last}`;
}

function renderDisagreement(event, { field, claims }) {
  function renderClaim({ value, articles: sources }) {
    const renderSource = (article) => {
      const href = (event.mentions.find((mention) => mention.article === article) ?? article).hash;
      return createElement(
        "li",
        {},
        createElement("a", { href, title: article.title }, getSourceName(article)),
      );
    };
    const text = field === "factuality" ? (factualities[value]?.[0] ?? value) : value;
    return createElement(
      "div.claim",
      {},
      createElement("strong", { dir: "auto" }, text),
      renderPagedList(createElement("ul"), sources, renderSource, MAX_CLAIM_SOURCES),
    );
  }
  return createElement(
    "div.claims",
    { role: "group", "aria-label": FIELD_NAMES.get(field) ?? field },
    claims.map(renderClaim),
  );
}

function renderSources(event) {
  const renderMention = (mention) =>
    createElement(
      "li",
      {},
      createElement("a.passage", { href: mention.hash, dir: "auto" }, renderSentence(mention)),
      renderByline(getSourceName(mention.article), renderUrl(mention.article)),
    );
  const mentions = event.mentions.toSorted(
    (a, b) => (a.article.date?.first ?? Infinity) - (b.article.date?.first ?? Infinity),
  );
  return [
    event.disagreements.map((disagreement) => renderDisagreement(event, disagreement)),
    renderPagedList(createElement("ul.mentions"), mentions, renderMention),
  ];
}

const renderDisputeBadge = (event) =>
  event.disagreements?.length > 0 && createElement("span.badge.disputed", {}, "Sources disagree");

/** Render an event of a story or article as a row, with its date if that differs from the previous row's. */
function renderEventRow(event, previous) {
  const [mention] = event.mentions;
  const isNewDate = !previous || previous.date !== event.date;
  const roles = event.roles
    ? Object.entries(event.roles)
    : mention.arguments.map(({ start, end, role }) => [role, mention.article.getText(start, end)]);
  const hasSeveralSources = event.sources?.length > 1;
  const source =
    !hasSeveralSources &&
    createElement(
      "a",
      { href: mention.hash, title: event.article.title },
      getSourceName(event.article),
    );
  return createElement(
    `li.${isNewDate ? "new-date" : ""}`,
    {},
    createElement(
      "div.when",
      {},
      isNewDate && (renderDate(event.date) ?? createElement("span", {}, "Undated")),
    ),
    renderShape(event.ground),
    createElement(
      "div.what",
      {},
      createElement(
        "a.passage",
        { href: mention.hash, dir: "auto" },
        renderSentence(mention, event),
      ),
      renderByline(
        event.type && createElement("b", {}, event.type),
        renderFactuality(event),
        renderDisputeBadge(event),
        roles.map(([role, text]) => renderRole(role, text)),
        source,
      ),
      hasSeveralSources &&
        renderDisclosure(formatCount(event.sources.length, "source"), () => renderSources(event)),
    ),
  );
}

const renderEventRows = (events) =>
  renderPagedList(createElement("ol.events"), events, (event, index) =>
    renderEventRow(event, events[index - 1]),
  );

function renderSummaryRow(event, story) {
  const meter = createElement("span.meter", { "aria-hidden": true });
  meter.style.setProperty("--width", `${(100 * event.sources.length) / story.articles.length}%`);
  return createElement(
    "li",
    {},
    createElement(
      "div.what",
      {},
      createElement(
        "a.passage.clause",
        { href: event.mentions[0].hash, dir: "auto" },
        renderClause(event.mentions[0], event),
      ),
      " ",
      renderFactuality(event),
      " ",
      renderDisputeBadge(event),
    ),
    renderDate(event.date) ?? createElement("span"),
    story.articles.length > 1 &&
      createElement(
        "span.coverage",
        { title: `In ${event.sources.length} of ${formatCount(story.articles.length, "article")}` },
        meter,
        `${event.sources.length}/${story.articles.length}`,
      ),
  );
}

function renderStory(story, filter, width) {
  const events = filter.selectStoryEvents(story);
  const ranked = events.toSorted((a, b) => a.rank - b.rank);
  const disputes = ranked.flatMap((event) =>
    event.disagreements.map((disagreement) => [event, disagreement]),
  );
  const renderDispute = ([event, disagreement]) =>
    createElement(
      "li",
      {},
      createElement("p.passage.clause", { dir: "auto" }, renderClause(event.mentions[0], event)),
      renderDisagreement(event, disagreement),
    );
  const renderArticleRow = (article) =>
    createElement(
      "li",
      {},
      createElement("a", { href: article.hash, dir: "auto" }, article.title),
      renderByline(article.date?.text, article.source, renderUrl(article)),
    );
  const summary = createElement(
    "ol",
    {},
    ranked.slice(0, SUMMARY_LENGTH).map((event) => renderSummaryRow(event, story)),
  );
  const eventCount = formatMatchCount(events.length, story.events.length, "event");
  return [
    createElement(
      "header.heading",
      {},
      createElement("h2", { dir: "auto" }, story.title),
      renderByline(
        formatDateRange(story.articles),
        formatCount(story.articles.length, "article"),
        eventCount,
      ),
    ),
    createElement(
      "div.story",
      {},
      createElement(
        "div.column",
        {},
        events.length > 0 &&
          renderPanel(
            "summary",
            "Top events",
            story.articles.length > 1 && "foreground events, by how many articles mention them",
            summary,
          ),
        renderPanel(
          "story-timeline",
          "Timeline",
          "",
          events.length
            ? renderEventRows(events)
            : renderEmpty(
                filter.isActive ? "No event of this story matches." : "This story has no events.",
              ),
        ),
      ),
      createElement(
        "div.column",
        {},
        disputes.length > 0 &&
          renderPanel(
            "disputes",
            "Sources disagree",
            "",
            renderPagedList(createElement("ul"), disputes, renderDispute, MAX_DISPUTES),
          ),
        renderChart(events, filter, Math.min(width, 400)),
        renderPanel(
          "sources",
          "Articles",
          "",
          renderPagedList(
            createElement("ul"),
            story.articles,
            renderArticleRow,
            MAX_STORY_ARTICLES,
          ),
        ),
      ),
    ),
  ];
}

// Every event, across stories and articles

let eventOrder = "newest";

function renderEvents(filter, width) {
  const events = allEvents.filter((event) => filter.matchesEvent(event));
  const [dated, undated] = [events.filter(isDated), events.filter((event) => !isDated(event))];
  const rows = createElement("div");
  function showRows() {
    const sign = eventOrder === "newest" ? -1 : 1;
    dated.sort((a, b) => sign * (a.date.first - b.date.first || a.date.last - b.date.last));
    rows.replaceChildren(...renderEventRows([...dated, ...undated]));
  }
  function changeOrder({ target }) {
    eventOrder = target.value;
    showRows();
    highlightSearch();
  }
  showRows();
  const options = [new Option("Newest first", "newest"), new Option("Oldest first", "oldest")];
  const select = createElement("select", { "aria-label": "Order", change: changeOrder }, options);
  select.value = eventOrder;
  const content = events.length
    ? [select, rows]
    : renderEmpty(filter.isActive ? "No event matches." : "There are no events.");
  return createElement(
    "div.column",
    {},
    renderChart(events, filter, width),
    renderPanel(
      "all-events",
      formatMatchCount(events.length, allEvents.length, "event"),
      "",
      content,
    ),
  );
}
