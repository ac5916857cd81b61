// Results as a table, with the columns that `sdcore run` writes.

import { isoDate } from "./numbers.js";

const quoted = (text) => (/[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
const cell = (value) => (Number.isNaN(value) ? "" : String(value).replace("Infinity", "inf"));

// Each series has a `header` that a spreadsheet takes for text, and a line for each label.
export function csv({ time, dates }, series) {
  const headers = series.flatMap(({ header, labels, averaged }) =>
    labels.map((label) => header + (label && `[${label}]`) + (averaged ? ` (mean of ${averaged} runs)` : "")),
  );
  const lines = series.flatMap((own) => own.lines), days = dates?.every((at) => at % 86_400_000 === 0);
  const spelled = (at) => (days ? isoDate(at).slice(0, -9) : isoDate(at).replace("T", " "));
  const rows = Array.from(time, (now, row) =>
    [now, ...(dates ? [spelled(dates[row])] : []), ...lines.map((line) => cell(line[row]))].join(),
  );
  const top = ["time", ...(dates ? ["date"] : []), ...headers].map(quoted).join();
  return [top, ...rows].map((row) => `${row}\n`);
}
