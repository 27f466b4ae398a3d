// DOM components. Users' text only ever becomes a text node or an attribute value, never markup.

const PAGE_SIZE = 100; // items that a long list renders at a time
const SENTENCE_CONTEXT = 300; // characters shown on each side of a trigger
const EXCERPT_CONTEXT = 40;
const MIN_CLAUSE_LENGTH = 28; // unless it starts its sentence
const MAX_CLAUSE_LENGTH = 130;

/** Create an element from "tag.class.class", attributes and children. Empty values are skipped. */
function createElement(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== null && value !== false)
      element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const formatNumber = (number) => number.toLocaleString("en");
const formatCount = (count, noun, plural = `${noun}s`) =>
  `${formatNumber(count)} ${count === 1 ? noun : plural}`;
const formatMatchCount = (count, total, ...nouns) =>
  (count === total ? "" : `${formatNumber(count)} of `) + formatCount(total, ...nouns);

/** Render the first items into `list`, with a button that renders more. */
function renderPagedList(list, items, renderItem, initialCount = PAGE_SIZE) {
  const button = createElement("button.more", {
    type: "button",
    click: () => renderPage(PAGE_SIZE)?.querySelector("a")?.focus(),
  });
  let renderedCount = 0;
  function renderPage(count) {
    const rows = items
      .slice(renderedCount, renderedCount + count)
      .map((item, index) => renderItem(item, renderedCount + index));
    for (const row of rows) list.append(row);
    renderedCount += rows.length;
    button.hidden = renderedCount === items.length;
    button.textContent = `Show more (${formatNumber(items.length - renderedCount)} left)`;
    return rows[0];
  }
  renderPage(initialCount);
  return [list, button];
}

/** Render a disclosure whose content is built when it is first opened. */
function renderDisclosure(summary, renderContent) {
  const toggle = () =>
    details.children.length === 1 && details.append(createElement("div", {}, renderContent()));
  const details = createElement("details", { toggle }, createElement("summary", {}, summary));
  return details;
}

/** Split an article's text at the boundaries of `spans`, and at the increasing `offsets`. */
function* splitSegments(article, spans, offsets) {
  const starting = Map.groupBy(spans, (span) => span.start);
  const boundaries = [
    ...new Set([...offsets, ...starting.keys(), ...spans.map((span) => span.end)]),
  ].sort((a, b) => a - b);
  let active = [];
  for (const [index, start] of boundaries.entries()) {
    active = [...active, ...(starting.get(start) ?? [])].filter((span) => span.end > start);
    if (start >= offsets[0] && start < offsets.at(-1)) {
      yield { start, text: article.getText(start, boundaries[index + 1]), spans: active };
    }
  }
}

const renderTrigger = ({ ground, factuality }, text, attributes) =>
  createElement(`mark.${ground}.${factuality ?? ""}`, attributes, text);

/** Render the text from `start` to `end`, marking one mention and its arguments. */
function renderPassage(mention, start, end, labels) {
  return Array.from(
    splitSegments(mention.article, [mention, ...mention.arguments], [start, end]),
    ({ text, spans }) => {
      if (spans.includes(mention)) return renderTrigger(labels, text);
      const role = spans.at(-1)?.role;
      return role === undefined
        ? text
        : createElement("span.argument", { "data-role": role, title: role }, text);
    },
  );
}

/** Render a mention with up to `context` characters of its sentence on each side, in whole words. */
function renderSentence(mention, labels = mention, context = SENTENCE_CONTEXT) {
  const [first, last] = mention.sentence;
  let [start, end] = [
    Math.max(first, mention.start - context),
    Math.min(last, mention.end + context),
  ];
  const getCharacters = (from, to) => Array.from(mention.article.getText(from, to));
  if (start > first) start += getCharacters(start, mention.start).indexOf(" ") + 1;
  const lastSpace = getCharacters(mention.end, end).lastIndexOf(" ");
  if (end < last && lastSpace >= 0) end = mention.end + lastSpace;
  return [start > first && "…", renderPassage(mention, start, end, labels), end < last && "…"];
}

/** Render the shortest passage that has a mention's trigger and arguments, or else an excerpt. */
function renderClause(mention, labels = mention) {
  // An earlier place usually belongs to another clause: "sank off Norrby, killing 12 people".
  const isInClause = (span) => span.role !== "place" || span.start > mention.start;
  const spans = [mention, ...mention.arguments.filter(isInClause)];
  const start = Math.min(...spans.map((span) => span.start));
  const end = Math.max(...spans.map((span) => span.end));
  const minLength =
    start === mention.sentence[0] ? mention.end - mention.start + 10 : MIN_CLAUSE_LENGTH;
  const isClause = minLength <= end - start && end - start <= MAX_CLAUSE_LENGTH;
  return isClause
    ? renderPassage(mention, start, end, labels)
    : renderSentence(mention, labels, EXCERPT_CONTEXT);
}

const renderGround = (ground) => createElement(`span.label.${ground}`, {}, grounds[ground][0]);
const renderShape = (ground) =>
  createElement(`span.shape.${ground}`, {
    role: "img",
    "aria-label": grounds[ground][0],
    title: grounds[ground][0],
  });
const renderDate = (date) => date && createElement("time", { title: date.value }, date.text);

/** Render a badge, unless the event happened or its factuality is unknown. */
function renderFactuality({ factuality }) {
  return (
    factuality &&
    factuality !== "factual" &&
    createElement(`span.badge.${factuality}`, {}, factualities[factuality][0])
  );
}

const renderRole = (role, text) =>
  createElement(
    "span.role",
    { "data-role": role },
    createElement("i", {}, role),
    " ",
    createElement("bdi", {}, text),
  );

/** Render an article's URL: as a link if its scheme is http or https, and otherwise as text. */
function renderUrl(article) {
  const text = article.url ?? article.id;
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text))
    return article.url && createElement("bdi", {}, article.url);
  const { href, host } = new URL(text);
  return createElement(
    "a.external",
    { href, title: href, target: "_blank", rel: "noopener noreferrer" },
    host,
  );
}

/** Return a short name for an article as a source: its publisher and date, or else its title. */
function getSourceName(article) {
  return [article.source ?? article.title, article.date?.text].filter(Boolean).join(", ");
}

const renderByline = (...parts) =>
  createElement(
    "p.byline",
    {},
    parts
      .flat()
      .filter(Boolean)
      .map((part) => (typeof part === "string" ? createElement("bdi", {}, part) : part)),
  );

const renderPanel = (className, title, note, ...content) =>
  createElement(
    `section.panel.${className}`,
    {},
    createElement("h3", {}, title, " ", note && createElement("small", {}, note)),
    content,
  );

const renderEmpty = (message) => createElement("p.empty", {}, message);

/** Highlight the search terms in the text under `roots`, where the browser supports it. */
function highlightMatches(roots, patterns) {
  if (!CSS.highlights) return;
  const highlight = new Highlight();
  for (const root of patterns.length ? roots : []) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    const nodes = [];
    while (walker.nextNode()) nodes.push(walker.currentNode);
    // A match may cross the nodes into which marks split a sentence.
    const text = foldText(nodes.map((node) => node.data).join(""));
    for (const pattern of patterns) {
      let [index, nodeStart] = [0, 0];
      const locate = (offset) => {
        while (nodeStart + nodes[index].length < offset) nodeStart += nodes[index++].length;
        return [nodes[index], offset - nodeStart];
      };
      for (const match of text.matchAll(pattern)) {
        const [startContainer, startOffset] = locate(match.index);
        const [endContainer, endOffset] = locate(match.index + match[0].length);
        highlight.add(new StaticRange({ startContainer, startOffset, endContainer, endOffset }));
      }
    }
  }
  CSS.highlights.set("search", highlight);
}
