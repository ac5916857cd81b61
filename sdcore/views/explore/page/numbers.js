// How numbers and dates are written, and where an axis has its ticks.

const SUFFIXES = ["", "k", "M", "B", "T"];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const MINUTE = 60_000, HOUR = 60 * MINUTE, DAY = 24 * HOUR, MONTH = 30.44 * DAY;

export const rounded = (value, digits) => Number(value.toPrecision(digits));

// `size` chooses the notation, so that the ticks of one axis can share it.
export function format(value, digits = 4, size = Math.abs(rounded(value, digits))) {
  if (Number.isNaN(value)) return "–";
  if (!value) return "0";
  if (size >= 1e15 || size < 1e-4) return rounded(value, digits).toExponential();
  const thousands = size < 1e4 ? 0 : Math.floor(Math.log10(size) / 3);
  return rounded(value / 1000 ** thousands, digits) + SUFFIXES[thousands];
}

// Dates have no time zone, so they are counted and shown as if they were in UTC.
export const isoDate = (milliseconds) =>
  Math.abs(milliseconds) < 8e15 ? new Date(milliseconds).toISOString().slice(0, -5) : "";

export const date = (milliseconds) =>
  isoDate(milliseconds).replace(/:00$/, "").replace("T00:00", "").replace("T", " ");

// About `count` round numbers, from the last at or below `low` to the first at or above `high`.
export function ticks(low, high, count) {
  const rough = high / count - low / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((times) => times * power >= 0.8 * rough);
  const first = Math.floor(low / step + 1e-9), last = Math.ceil(high / step - 1e-9);
  const found = Array.from({ length: last - first + 1 }, (_, at) => rounded((first + at) * step, 14));
  return found.length > 1 && found.every(Number.isFinite) ? found : [low, high];
}

// Ticks with their labels, between two dates.
export function dateTicks(low, high, count) {
  const rough = (high - low) / count, start = new Date(low), found = [];
  if (rough > 15 * DAY) {
    const step = [1, 2, 3, 6, 12].find((months) => months * MONTH >= 0.9 * rough)
      ?? 12 * ticks(0, (count * rough) / (12 * MONTH), count)[1];
    const first = Math.floor((12 * start.getUTCFullYear() + start.getUTCMonth()) / step) * step;
    for (let month = first; found.length < 2 * count + 3; month += step) {
      const year = Math.floor(month / 12), at = new Date(0).setUTCFullYear(year, month % 12, 1);
      found.push([at, month % 12 ? MONTHS[month % 12] : String(year)]);
    }
  } else {
    const steps = [[MINUTE, 1, 5, 15, 30], [HOUR, 1, 3, 6, 12], [DAY, 1, 2, 7, 14, 21]];
    const step = steps.flatMap(([unit, ...counts]) => counts.map((n) => n * unit)).find((s) => s >= rough);
    const origin = Math.floor(low / DAY) * DAY;
    for (let at = low - ((low - origin) % step); at <= high; at += step) {
      const day = `${new Date(at).getUTCDate()} ${MONTHS[new Date(at).getUTCMonth()]}`;
      found.push([at, at % DAY ? isoDate(at).slice(-8, -3) : day]);
    }
  }
  return found.filter(([at]) => at >= low && at <= high);
}
