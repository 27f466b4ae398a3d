// The view of an article: its marked text beside its timeline.

const MAX_MENTION_LINKS = 10;

function renderFacts(mention) {
  const { article, event } = mention;
  const renderFact = (name, value) =>
    value && createElement("span", {}, createElement("i", {}, name), " ", value);
  const others = event.mentions.filter((other) => other !== mention).slice(0, MAX_MENTION_LINKS);
  const moreCount = event.mentions.length - 1 - others.length;
  return createElement(
    "div.facts",
    {},
    createElement(
      "p",
      {},
      createElement("b", {}, mention.text),
      renderGround(mention.ground),
      renderFactuality(mention),
      renderFact("type", mention.type),
      renderFact("date", renderDate(mention.date)),
      renderFact("frame", mention.frame),
      renderFact("score", mention.score),
    ),
    createElement(
      "p",
      {},
      mention.arguments.map(({ start, end, role }) =>
        renderRole(role, article.getText(start, end)),
      ),
      mention.time && renderRole("time", article.getText(...mention.time)),
      renderFact(
        "other mentions",
        others.length && [
          others.map((other, index) => [
            index && ", ",
            createElement("a", { href: other.hash }, other.text),
          ]),
          moreCount && ` and ${moreCount} more`,
        ],
      ),
    ),
  );
}

/** Render an article's text with every trigger and argument marked, and a card for the current trigger. */
function renderText(article, filter) {
  const text = createElement("div.text");
  const card = createElement(
    "div.card",
    { id: "card" },
    createElement(
      "p.hint",
      {},
      "Point at or select a trigger to see its arguments, date and labels.",
    ),
  );
  const elementsByMention = new Map(article.mentions.map((mention) => [mention, []]));
  let activeElements = [];
  let selected;

  /** Show the facts of `mentions`, which overlap, and emphasize their spans. */
  function activate(mentions) {
    for (const element of activeElements) element.removeAttribute("data-active");
    activeElements = [];
    for (const [element, role] of mentions.flatMap((mention) => elementsByMention.get(mention))) {
      if (role === "" || !element.hasAttribute("data-active"))
        element.setAttribute("data-active", role);
      activeElements.push(element);
    }
    card.replaceChildren(...mentions.map(renderFacts));
  }

  const spans = article.mentions.flatMap((mention) => {
    const time = mention.time
      ? [{ start: mention.time[0], end: mention.time[1], role: "time" }]
      : [];
    return [
      { start: mention.start, end: mention.end, role: "" },
      ...mention.arguments,
      ...time,
    ].map((span) => ({ ...span, mention }));
  });
  const paragraphStarts = new Set(article.paragraphs);
  for (const segment of splitSegments(article, spans, article.paragraphs)) {
    if (paragraphStarts.has(segment.start)) text.append(createElement("p", { dir: "auto" }));
    const mentions = segment.spans.filter(({ role }) => !role).map(({ mention }) => mention);
    let element = segment.text;
    if (mentions.length) {
      element = renderTrigger(mentions[0], segment.text, {
        tabindex: 0,
        "aria-describedby": "card",
        "data-mentions": mentions.map(({ index }) => index).join(" "),
        focus: () => activate((selected = mentions)),
        pointerenter: () => activate(mentions),
        pointerleave: () => selected && activate(selected),
      });
      element.classList.toggle("shared", mentions.length > 1);
      element.classList.toggle(
        "faded",
        !mentions.some(
          (mention) => filter.matchesFields(mention) || filter.matchesFields(mention.event),
        ),
      );
    } else if (segment.spans.length) {
      const role = segment.spans.findLast(({ role }) => role !== "time")?.role;
      element = createElement(role ? "span.argument" : "span", { "data-role": role }, segment.text);
    }
    for (const { mention, role } of segment.spans)
      elementsByMention.get(mention).push([element, role]);
    text.lastChild.append(element);
  }
  return [text, article.mentions.length > 0 && card];
}

function renderTimelineEntry(event) {
  const [mention] = event.mentions;
  const parent =
    event.parent &&
    createElement(
      "span",
      {},
      "part of ",
      createElement("a", { href: event.parent.hash }, event.parent.text),
    );
  return createElement(
    "li",
    { "aria-level": event.depth + 1 },
    renderShape(event.ground),
    createElement(
      "div.what",
      {},
      createElement(
        "a.passage.clause",
        { href: mention.hash, dir: "auto" },
        renderClause(mention, event),
      ),
      renderByline(
        event.type,
        renderFactuality(event),
        event.mentions.length > 1 && formatCount(event.mentions.length, "mention"),
        parent,
      ),
    ),
    renderDate(event.date),
  );
}

function renderArticle(article, filter) {
  const entries = article.events.filter((event) => event.section !== "Other");
  const otherCount = article.events.length - entries.length;
  const matching = entries.filter((event) => filter.matchesFields(event));
  // A filter may remove a parent, and its subevents must not seem to belong to another entry.
  const sections = Map.groupBy(
    filter.hasFields ? matching.map((event) => ({ ...event, depth: 0 })) : matching,
    (event) => event.section,
  );
  const renderSection = ([name, events]) =>
    createElement(
      `div.section.${name}`,
      {},
      (sections.size > 1 || name !== "Story") && createElement("h4", {}, name),
      renderPagedList(createElement("ol"), events, renderTimelineEntry),
    );
  const story =
    article.story?.articles.length > 1 &&
    createElement(
      "span",
      {},
      "Story: ",
      createElement(
        "a",
        { href: article.story.hash },
        createElement("bdi", {}, article.story.title),
      ),
    );
  const byline = renderByline(
    article.date?.text,
    article.source,
    article.headline && article.id,
    renderUrl(article),
    story,
  );
  return createElement(
    "article.article",
    {},
    createElement(
      "div.panel",
      {},
      createElement(
        "header.heading",
        {},
        createElement("h2", { dir: "auto" }, article.title),
        byline,
      ),
      article.text.trim() ? renderText(article, filter) : renderEmpty("This article has no text."),
    ),
    renderPanel(
      "article-timeline",
      "Timeline",
      formatMatchCount(matching.length, entries.length, "event") +
        (otherCount ? `, leaving out ${formatNumber(otherCount)} labelled Other` : ""),
      matching.length
        ? Array.from(sections, renderSection)
        : renderEmpty(
            entries.length
              ? "No event of this timeline matches."
              : "No events to place on a timeline.",
          ),
    ),
  );
}
