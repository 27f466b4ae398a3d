// The embedded records (see articles.py) as objects, and the search and filters on them.
//
// A mention is one trigger in one article. An event has one or more mentions, the best first: it is
// a coreference chain of an article, or an event of a story. Both have the fields that are filtered.

const DAY_MS = 86_400_000;
const records = Array.from(document.querySelectorAll('script[type="application/json"]'), (script) =>
  JSON.parse(script.textContent),
);
const { grounds, factualities, dates } = records.at(-1).tables;

/** Return an ISO date as days since 1970. */
const parseDay = (text) => Date.parse(text) / DAY_MS;
const formatIsoDay = (day) => new Date(day * DAY_MS).toISOString().slice(0, 10);

// By TIMEX3 value. `first` and `last` are NaN if the value is not a calendar period.
const periods = new Map(
  Object.entries(dates).map(([value, [text, first, last]]) => [
    value,
    { value, text, first: parseDay(first), last: parseDay(last) },
  ]),
);
const isDated = (item) => Number.isFinite(item.date?.first);

/** Fold case, accents and quotation marks for searching, keeping every offset. */
function foldText(text) {
  return text
    .replace(/[À-ɏḀ-ỿ]/g, (letter) => letter.normalize("NFD")[0])
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"')
    .toLowerCase();
}

class Article {
  #characters;
  #searchText;

  constructor(record, index) {
    Object.assign(this, record);
    this.hash = `#article-${index + 1}`;
    this.title = record.headline || record.id || `Article ${index + 1}`;
    this.date = periods.get(record.date);
    this.mentions = record.mentions.map(
      (fields, mentionIndex) => new Mention(this, mentionIndex, fields),
    );
    this.events = Object.entries(record.timeline).flatMap(([section, entries]) =>
      entries.map(([indices, ground, date, depth, parent]) => {
        const mentions = indices.map((mentionIndex) => this.mentions[mentionIndex]);
        const { type, factuality } = mentions[0];
        const event = { mentions, type, ground, factuality, section, depth, article: this };
        event.date = periods.get(date);
        event.parent = this.mentions[parent];
        for (const mention of mentions) mention.event = event;
        return event;
      }),
    );
  }

  /** Return the text between two offsets, which count code points and not UTF-16 units. */
  getText(start, end) {
    this.#characters ??= /[\ud800-\udfff]/.test(this.text) ? Array.from(this.text) : this.text;
    const part = this.#characters.slice(start, end);
    return typeof part === "string" ? part : part.join("");
  }

  get searchText() {
    return (this.#searchText ??= foldText(
      [this.headline, this.id, this.source, this.text].join("\n"),
    ));
  }
}

class Mention {
  constructor(
    article,
    index,
    [start, end, type, ground, factuality, date, time, frame, score, spans],
  ) {
    this.article = article;
    this.index = index;
    this.start = start;
    this.end = end;
    this.type = type;
    this.ground = ground;
    this.factuality = factuality;
    this.date = periods.get(date);
    this.time = article.times[time];
    this.frame = frame;
    this.score = score;
    this.spans = spans;
  }

  get hash() {
    return `${this.article.hash}-${this.index}`;
  }

  get text() {
    return this.article.getText(this.start, this.end);
  }

  get arguments() {
    return this.spans.map(([start, end, role]) => ({ start, end, role }));
  }

  /** The offsets of the sentence in which the trigger starts, extended to its end. */
  get sentence() {
    const { sentences } = this.article;
    let [low, high] = [0, sentences.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if (sentences[middle][0] <= this.start) low = middle;
      else high = middle;
    }
    const [start, end] = sentences[low] ?? [this.start, this.end];
    return [Math.min(start, this.start), Math.max(end, this.end)];
  }
}

function decodeStory(record, index) {
  const getArticles = (indices) => indices.map((articleIndex) => articles[articleIndex]);
  const story = {
    title: record.title,
    hash: `#story-${index + 1}`,
    articles: getArticles(record.articles),
  };
  for (const article of story.articles) article.story = story;
  story.events = record.events.map((event) => {
    const mentions = event.mentions.map(
      ([article, mention]) => articles[article].mentions[mention],
    );
    const sources =
      story.articles.length > 1
        ? [...new Set(mentions.map(({ article }) => article))]
        : story.articles;
    const disagreements = event.disagreements.map(([field, claims]) => ({
      field,
      claims: claims.map(([value, indices]) => ({ value, articles: getArticles(indices) })),
    }));
    return {
      ...event,
      date: periods.get(event.date),
      article: mentions[0].article,
      mentions,
      sources,
      disagreements,
    };
  });
  return story;
}

const getRecords = (kind) =>
  records.filter((record) => kind in record).map((record) => record[kind]);
const articles = getRecords("article").map((record, index) => new Article(record, index));
const stories = getRecords("story").map(decodeStory);
records.length = 0;

// An event that several articles report counts once if there are stories.
const allEvents = [...stories, ...articles.filter((article) => !article.story)].flatMap(
  (item) => item.events,
);

const FACETS = ["type", "ground", "factuality"];
const UNKNOWN = ""; // the facet value of an event without that field

/** The state of the search form, and the tests that it implies. */
class Filter {
  #articleMatches = new Map();

  constructor(formData) {
    const terms = foldText(formData.get("query")).matchAll(/"([^"]+)"|[^\s"]+/g);
    this.patterns = Array.from(terms, ([word, phrase]) => (phrase ?? word).trim())
      .filter(Boolean)
      .map(
        (term) =>
          new RegExp(term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"), "g"),
      );
    this.facets = FACETS.map((name) => [name, new Set(formData.getAll(name))]).filter(
      ([, values]) => values.size,
    );
    this.from = formData.get("from") ? parseDay(formData.get("from")) : -Infinity;
    this.to = formData.get("to") ? parseDay(formData.get("to")) : Infinity;
    this.usePublished = formData.has("usePublished");
    this.hasDates = Number.isFinite(this.from) || Number.isFinite(this.to);
    this.hasFields = this.hasDates || this.facets.length > 0;
    this.isActive = this.hasFields || this.patterns.length > 0;
  }

  /** Return the period by which an event or mention is filtered and charted, if it has one. */
  getPeriod(item) {
    if (isDated(item)) return item.date;
    return this.usePublished ? item.article.date : undefined;
  }

  /** Test the type, label, factuality and date of an event or mention. */
  matchesFields(item) {
    if (!this.facets.every(([name, values]) => values.has(item[name] ?? UNKNOWN))) return false;
    const period = this.getPeriod(item);
    return !this.hasDates || (period?.first >= this.from && period?.last <= this.to);
  }

  matchesText(foldedText) {
    return this.patterns.every((pattern) => foldedText.search(pattern) >= 0);
  }

  /** Test the fields of an event, and search the sentences of its mentions. */
  matchesEvent(event) {
    if (!this.matchesFields(event)) return false;
    return (
      !this.patterns.length ||
      event.mentions.some(
        (mention) =>
          this.#searchArticle(mention.article) &&
          this.matchesText(foldText(mention.article.getText(...mention.sentence))),
      )
    );
  }

  matchesArticle(article) {
    return this.#searchArticle(article) && this.#hasMatchingEvent(article);
  }

  matchesStory(story) {
    const isFound =
      this.matchesText(foldText(story.title)) ||
      story.articles.some((article) => this.#searchArticle(article));
    return isFound && this.#hasMatchingEvent(story);
  }

  /** Return the matching events of a story. A search that finds its title does not narrow them. */
  selectStoryEvents(story) {
    const isTitleMatch = this.matchesText(foldText(story.title));
    return story.events.filter((event) =>
      isTitleMatch ? this.matchesFields(event) : this.matchesEvent(event),
    );
  }

  #hasMatchingEvent({ events }) {
    return !this.hasFields || events.some((event) => this.matchesFields(event));
  }

  #searchArticle(article) {
    if (!this.patterns.length) return true;
    if (!this.#articleMatches.has(article))
      this.#articleMatches.set(article, this.matchesText(article.searchText));
    return this.#articleMatches.get(article);
  }
}
