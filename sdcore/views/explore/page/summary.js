// From the runs of an output to what its chart shows.

const QUANTILES = [0.05, 0.25, 0.75, 0.95];

// `series.runs` holds, for each element, its values in each run.
export function summarise({ time, dates }, series, spec, mean) {
  const valid = (value) => Number.isFinite(value) && !(spec.zero && value === 0);
  const lines = [], fans = [], column = new Float64Array(series.runs[0].length);
  for (const runs of series.runs) {
    const line = runs[0].map((value) => (valid(value) ? value : NaN));
    lines.push(line);
    if (runs.length === 1 || spec.triangle) continue;
    const edges = QUANTILES.map(() => new Float64Array(time.length));
    for (let row = 0; row < time.length; row++) {
      let count = 0, total = 0;
      for (const run of runs) if (valid(run[row])) total += column[count++] = run[row];
      const sorted = column.subarray(0, count).sort();
      QUANTILES.forEach((share, at) => (edges[at][row] = quantile(sorted, share)));
      if (mean) line[row] = total / count;
    }
    if (spec.fan !== false) fans.push(edges);
  }
  const { header, labels, units, omitted } = series;
  const averaged = mean && !spec.triangle ? column.length : 0;
  return { time, dates, header, labels, units, omitted, lines, fans, averaged };
}

function quantile(sorted, share) {
  const place = share * (sorted.length - 1), below = Math.floor(place);
  return sorted[below] + (place - below) * (sorted[Math.ceil(place)] - sorted[below]);
}
