// One compiled program in its memory, and the parts of the C library that it may call.

const LIBRARY = {
  exp: Math.exp, log: Math.log, sin: Math.sin, cos: Math.cos, tan: Math.tan,
  asin: Math.asin, acos: Math.acos, atan: Math.atan,
  sinh: Math.sinh, cosh: Math.cosh, tanh: Math.tanh,
  fmod: (x, y) => x % y,
  pow: (x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y),
  lgamma, erfc,
};

// Only for what the compiled series leaves out: arguments below 8, and huge ones.
function lgamma(x) {
  if (x === 1 || x === 2) return 0;
  if (x === Infinity || x === -Infinity || (x <= 0 && Number.isInteger(x))) return Infinity;
  if (x < -1) return Math.log(Math.PI / Math.abs(Math.sin(Math.PI * (x - Math.round(x))))) - lgamma(1 - x);
  let product = 1;
  for (; x < 16; x++) product *= x;
  const series = [1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12].reduce((sum, term) => sum / (x * x) + term);
  return (x - 0.5) * (Math.log(x) - 1) + (Math.log(2 * Math.PI) - 1) / 2 + series / x - Math.log(Math.abs(product));
}

// By the series of erf near zero, and Laplace's continued fraction further out.
function erfc(x) {
  if (x < 0) return 2 - erfc(-x);
  const bell = Math.exp(-x * x) / Math.sqrt(Math.PI);
  let rest = 0;
  if (x < 1.5) {
    for (let n = 30; n > 0; n--) rest = ((1 + rest) * 2 * x * x) / (2 * n + 1);
    return 1 - 2 * x * bell * (1 + rest);
  }
  for (let n = 10 + Math.ceil(200 / (x * x)); n > 0; n--) rest = n / 2 / (x + rest);
  return bell / (x + rest);
}

// Compiling is awaited, since browsers refuse to do much of it on the main thread.
async function machine(image, stored) {
  const memory = new WebAssembly.Memory({ initial: Math.ceil((8 * image.cells) / 65536) });
  const stack = new WebAssembly.Global({ value: "i32", mutable: true }, 8 * image.frame);
  const env = { ...LIBRARY, __linear_memory: memory, __stack_pointer: stack };
  const { simulate, key } = (await WebAssembly.instantiate(stored[image.module], { env })).instance.exports;
  let filled = 8 * image.frame;
  for (const part of image.data) {
    new Uint8Array(memory.buffer).set(stored[part], filled);
    filled += stored[part].length;
  }
  const cells = new Float64Array(memory.buffer).fill(NaN, ...image.work);
  const integers = new BigInt64Array(memory.buffer);
  return {
    image,
    cells,
    open: cells.slice(...image.open), // as it was published
    stepOf: (row) => Number(integers[image.saves + row]),
    // Gives NaN if the run failed, 0 if it reached `last`, or the steps taken before it stopped.
    run({ open, seed, run }, last) {
      cells.set(open, image.open[0]);
      integers[image.key] = key(seed, run);
      integers[image.lastStep] = BigInt(last);
      simulate(8 * image.frame);
      return cells[image.verdict];
    },
  };
}
