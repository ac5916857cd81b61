// Finding names by some of their words.

const words = (text) => text.toLowerCase().match(/[\p{L}\p{N}]+|[^\s_]/gu) ?? [];

// 0 if the text has the word whole, 1 if one of its words starts so, and 2 if one holds it.
function distance(word, own) {
  const tests = [(w) => w === word, (w) => w.startsWith(word), (w) => w.includes(word)];
  const found = tests.findIndex((test) => own.some(test));
  return found < 0 ? Infinity : found;
}

// The items that have every word of the query, best first. Names count before other text.
export function search(items, query) {
  const wanted = words(query);
  const scored = items.map((item) => {
    const name = words(item.name), rest = words(`${item.doc ?? ""} ${item.group ?? ""}`);
    const distances = wanted.map((word) => Math.min(distance(word, name), 3 + distance(word, rest)));
    return { item, score: distances.reduce((a, b) => a + b, 0), length: name.length };
  });
  return scored
    .filter(({ score }) => score < Infinity)
    .sort((a, b) => a.score - b.score || a.length - b.length)
    .map(({ item }) => item);
}
