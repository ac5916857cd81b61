"""Vensim's functions, one record each: what it is called with, and the same in `.sd`."""

from sdcore.syntax.tree import key
from sdcore.translators.functions import Foreign

PROFILE = "{0}, offset({0}, 1), offset({0}, 2)"  # a priority profile's shape, priority and width
UNSTATED = "The manual does not give the rule in full."
WAVES = "Vensim's manual does not have it. This is Stella's rule."

ARITHMETIC = [
    Foreign("ABS(x)", "abs(x)"),
    Foreign("ARCCOS(x)", "arccos(x)"),
    Foreign("ARCSIN(x)", "arcsin(x)"),
    Foreign("ARCTAN(x)", "arctan(x)"),
    Foreign("COS(x)", "cos(x)"),
    Foreign("COSH(x)", "cosh(x)"),
    Foreign("COSWAVE(amplitude, period)", "amplitude * cos(2 * pi * time / period)", WAVES),
    Foreign("EXP(x)", "exp(x)"),
    Foreign("GAMMA LN(x)", "ln_gamma(x)"),
    Foreign("IF THEN ELSE(condition, a, b)", "if condition then a else b"),
    Foreign("INTEGER(x)", "trunc(x)"),
    Foreign("LN(x)", "ln(x)"),
    Foreign("LOG(x, base)", "log(x, base)"),
    Foreign("MAX(a, b)", "max(a, b)"),
    Foreign("MIN(a, b)", "min(a, b)"),
    Foreign("MODULO(a, b)", "rem(a, b)"),
    Foreign("POWER(a, b)", "a ^ b"),
    Foreign("QUANTUM(a, b)", "quantum(a, b)"),
    Foreign("SIN(x)", "sin(x)"),
    Foreign("SINH(x)", "sinh(x)"),
    Foreign("SINWAVE(amplitude, period)", "amplitude * sin(2 * pi * time / period)", WAVES),
    Foreign("SQRT(x)", "sqrt(x)"),
    Foreign("TAN(x)", "tan(x)"),
    Foreign("TANH(x)", "tanh(x)"),
    Foreign("XIDZ(a, b, otherwise)", "xidz(a, b, otherwise)"),
    Foreign("ZIDZ(a, b)", "xidz(a, b, 0)"),
]

SIMULTANEOUS = Foreign(
    "SIMULTANEOUS(x, first)",
    "",
    "Goes round its loop 200 times from `first`. The run stops if the value has not settled.",
)

TIME = [
    Foreign("GAME(x)", "x", "Set it with `params`, or between steps with `model.start()`."),
    Foreign(
        "GET TIME VALUE(base, ahead, measure)",
        "time_value(base, ahead, measure)",
        "The computer's clock (base 2) counts as the start, so that runs repeat.",
    ),
    Foreign("INITIAL(x)", "initial(x)"),
    Foreign("INTEG(rate, start)", "integral(rate, start)", "A whole equation becomes a `stock`."),
    Foreign("MESSAGE(text, level)", "0", "Nothing is shown."),
    Foreign("PULSE(start, width)", "strict_pulse(start, width)"),
    Foreign(
        "PULSE TRAIN(start, width, interval, end)", "strict_pulse(start, width, interval, end)"
    ),
    Foreign("RAMP(slope, start, end)", "ramp(slope, start, end)"),
    Foreign("REINITIAL(x)", "initial(x)"),
    Foreign("SAMPLE IF TRUE(condition, x, start)", "sample(condition, x, start)"),
    Foreign(
        "SHIFT IF TRUE(level, condition, count, accumulate, x)",
        "if condition and not accumulate then offset(level, count - 1) else 0",
        "Every equation sees the shifted level; `NAME before shift` is added to hold the stock.",
    ),
    Foreign(
        "SINTEG(rate, start, low, high, grain, special, threshold)",
        "restricted_integral(rate, start, low, high, grain, special, threshold)",
        "Rounds towards zero, as QUANTUM does.",
    ),
    SIMULTANEOUS,
    Foreign("STEP(height, start)", "step(height, start)"),
    Foreign("TIME BASE(start, slope)", "start + slope * time"),
]

DELAYS = [
    Foreign(
        "DELAY BATCH(x, batch, t, first, when, backlog)",
        "delay_batch(x, batch, t, first, when, backlog)",
        UNSTATED,
    ),
    Foreign(
        "DELAY CONVEYOR(x, t, leak, profile, contents, first)",
        "delay_conveyor(x, t, leak, profile, contents, first)",
        UNSTATED,
    ),
    Foreign("DELAY FIXED(x, t, start)", "delay_fixed(x, t, start)"),
    Foreign("DELAY INFORMATION(x, t, start)", "delay_information(x, t, start)"),
    Foreign("DELAY MATERIAL(x, t, start, missing)", "delay_material(x, t, start, missing)"),
    Foreign("DELAY N(x, t, start, order)", "delay_n(x, t, start, order)"),
    Foreign(
        "DELAY PROFILE(profile, x, t, start, growth)",
        "delay_profile(profile, x, t, start, growth)",
        f"The delay time is read once. {UNSTATED}",
    ),
    Foreign("DELAY1(x, t)", "delay(x, t)"),
    Foreign("DELAY1I(x, t, start)", "delay(x, t, start)"),
    Foreign("DELAY3(x, t)", "delay(x, t, order=3)"),
    Foreign("DELAY3I(x, t, start)", "delay(x, t, start, order=3)"),
    Foreign("DELAYP(x, t)", "delay(x, t, order=3)", "A name after `:` gets what is in the delay."),
    Foreign("FORECAST(x, t, horizon)", "signed_forecast(x, t, horizon)"),
    Foreign("SMOOTH(x, t)", "smooth(x, t)"),
    Foreign("SMOOTH N(x, t, start, order)", "smooth_n(x, t, start, order)"),
    Foreign("SMOOTH3(x, t)", "smooth(x, t, order=3)"),
    Foreign("SMOOTH3I(x, t, start)", "smooth(x, t, start, order=3)"),
    Foreign("SMOOTHI(x, t, start)", "smooth(x, t, start)"),
    Foreign("TREND(x, t, start)", "trend(x, t, start)"),
]

# `queue` stands for all the arguments of the equation that defines the queue.
QUEUES = [
    Foreign("QUEUE AGE AVERAGE(queue, amount)", "queue_measure(1, amount, 0, queue)"),
    Foreign("QUEUE AGE IN RANGE(queue, low, high)", "queue_measure(3, low, high, queue)"),
    Foreign("QUEUE AGE OLDEST(queue)", "queue_measure(2, 0, 0, queue)"),
    Foreign("QUEUE ATTRIB AVERAGE(queue, amount)", "queue_measure(4, amount, 0, queue)"),
    Foreign("QUEUE ATTRIB IN RANGE(queue, low, high)", "queue_measure(7, low, high, queue)"),
    Foreign("QUEUE ATTRIB MAX(queue, amount)", "queue_measure(6, amount, 0, queue)"),
    Foreign("QUEUE ATTRIB MIN(queue, amount)", "queue_measure(5, amount, 0, queue)"),
    Foreign("QUEUE ATTRIB QUANTITY(queue, total)", "queue_measure(8, total, 0, queue)"),
    Foreign(
        "QUEUE FIFO(inflow, outflow, profile, start, ages)", "queue_level(inflow, outflow, start)"
    ),
    Foreign(
        "QUEUE FIFO ATTRIB(inflow, outflow, attribute, change, profile, scale, start, first, ages)",
        "queue_level(inflow, outflow, start)",
    ),
]

LOOKUPS = [
    Foreign("LOOKUP AREA(table, from, to)", "table_area(table, from, to)"),
    Foreign("LOOKUP BACKWARD(table, x)", 'lookup(table, x, "hold")'),
    Foreign("LOOKUP EXTRAPOLATE(table, x)", 'lookup(table, x, "extrapolate")'),
    Foreign("LOOKUP FORWARD(table, x)", 'lookup(table, x, "forward")'),
    Foreign("LOOKUP INVERT(table, y)", 'lookup(table, y, "invert")'),
    Foreign("LOOKUP SLOPE(table, x, outside)", "table_slope(table, x, outside)"),
    Foreign("WITH LOOKUP(x, points)", "lookup(points, x)"),
]

DATA = [
    Foreign("CUMULATE(series)", "data_cumulative(series)"),
    Foreign("CUMULATEF(series)", "data_cumulative(series, table_last(series))"),
    Foreign("GET DATA AT TIME(series, at)", 'lookup(series, at, "raw")'),
    Foreign("GET DATA BETWEEN TIMES(series, at, mode)", "data_between(series, at, mode)"),
    Foreign("GET DATA FIRST TIME(series)", "table_first(series)"),
    Foreign("GET DATA LAST TIME(series)", "table_last(series)"),
    Foreign("GET DATA MAX(series, from, to)", "data_statistic(series, from, to, 2)"),
    Foreign("GET DATA MEAN(series, from, to)", "data_statistic(series, from, to, 3)"),
    Foreign("GET DATA MEDIAN(series, from, to)", "data_statistic(series, from, to, 5)"),
    Foreign("GET DATA MIN(series, from, to)", "data_statistic(series, from, to, 1)"),
    Foreign(
        "GET DATA STDV(series, from, to)",
        "data_statistic(series, from, to, 4)",
        "Divides by the number of points.",
    ),
    Foreign("GET DATA TOTAL POINTS(series)", "table_points(series)"),
    Foreign("TIME SHIFT(series, shift)", "lookup(series, held(time) + shift)"),
    Foreign(
        "X IF MISSING(x, filler)",
        "x",
        "Each series in x is the filler beyond its own times; gaps within it are interpolated.",
    ),
]

ARRAYS = [
    Foreign("ELMCOUNT(range)", "size(range)"),
    Foreign("INVERT MATRIX(matrix, size)", "invert_matrix(matrix)", "Takes the whole matrix."),
    Foreign("PROD(x)", "prod(x)"),
    Foreign("SUM(x)", "sum(x)"),
    Foreign("VECTOR ELM MAP(x, n)", "offset(x, n)"),
    Foreign("VECTOR LOOKUP(y, x, first, last, mode)", "vector_lookup(y, x, first, last, mode)"),
    Foreign("VECTOR RANK(x, direction)", "rank(x, direction)"),
    Foreign("VECTOR REORDER(x, order)", "reorder(x, order)"),
    Foreign(
        "VECTOR SELECT(selection, x, missing, action, errors)",
        "vector_select(selected(selection, x, action), missing, action)",
        "The error action is not taken.",
    ),
    Foreign("VECTOR SORT ORDER(x, direction)", "sort_order(x, direction) - 1"),
    Foreign("VMAX(x)", "max(x)"),
    Foreign("VMIN(x)", "min(x)"),
]

ALLOCATION = [
    Foreign(
        "ALLOC P(request, priority, width, price)",
        "demand_at_price(request, 1, priority, width, price)",
    ),
    Foreign(
        "ALLOCATE AVAILABLE(request, profile, supply)",
        f"allocate(request, {PROFILE.format('profile')}, supply)",
        "Constant elasticity is refused. Whole units go to the largest remainders.",
    ),
    Foreign(
        "ALLOCATE BY PRIORITY(request, priority, count, width, supply)",
        "allocate_by_priority(request, priority, count, width, supply)",
    ),
    Foreign(
        "DEMAND AT PRICE(request, profile, price)",
        f"demand_at_price(request, {PROFILE.format('profile')}, price)",
    ),
    Foreign(
        "FIND MARKET PRICE(request, buyers, capacity, sellers)",
        f"market_price(request, {PROFILE.format('buyers')}, capacity, {PROFILE.format('sellers')})",
        "Where many prices clear the market, it is the highest.",
    ),
    Foreign(
        "MARKETP(request, priority, count, width, supply)",
        "market_priority(request, priority, count, width, supply)",
    ),
    Foreign(
        "SUPPLY AT PRICE(capacity, profile, price)",
        f"supply_at_price(capacity, {PROFILE.format('profile')}, price)",
    ),
]

FINANCE = [
    Foreign(
        "DEPRECIATE BY SCHEDULE(x, schedule, start, lifetime, origin)",
        "depreciate_by_schedule(x, schedule, start, lifetime, origin)",
    ),
    Foreign(
        "DEPRECIATE STRAIGHTLINE(x, lifetime, period, start)",
        "depreciate(x, lifetime, period, start)",
    ),
    Foreign(
        "INTERNAL RATE OF RETURN(x, period, payment, when)",
        "rate_of_return(x, period, payment, when)",
        UNSTATED,
    ),
    Foreign(
        "NET PRESENT VALUE(x, rate, period, origin, timing)",
        "npv_by_period(x, rate, period, origin, timing)",
        UNSTATED,
    ),
    Foreign("NPV(x, rate, start, factor)", "npv(x, rate, start) * factor"),
    Foreign("NPVE(x, rate, start, factor)", "npv_at_end(x, rate, start) * factor"),
]


def _stretched(name: str, own: str, note: str = "") -> Foreign:
    parameters = f"low, high, {own}shift, stretch, seed"
    return Foreign(f"RANDOM {name}({parameters})", f"random_{key(name)}({parameters})", note)


RANDOM = [
    Foreign("RANDOM 0 1()", "random()"),
    _stretched("BETA", "a, b, "),
    _stretched("BINOMIAL", "p, trials, "),
    _stretched("EXPONENTIAL", ""),
    _stretched("GAMMA", "order, "),
    Foreign(
        "RANDOM LOOKUP(density, low, high, shift, stretch, seed)",
        "random_lookup(density, low, high, shift, stretch, seed)",
    ),
    _stretched(
        "NEGATIVE BINOMIAL",
        "p, successes, ",
        "Counts failures, as published models expect; the manual says trials.",
    ),
    Foreign(
        "RANDOM NORMAL(low, high, mean, sd, seed)", "truncated_normal(mean, sd, low, high, seed)"
    ),
    Foreign("RANDOM PINK NOISE(mean, sd, t, seed)", "pink_noise(mean, sd, t, seed)"),
    _stretched("POISSON", "mean, "),
    Foreign(
        "RANDOM TRIANGULAR(low, high, first, peak, last, seed)",
        "triangular(first, peak, last, low, high, seed)",
    ),
    Foreign("RANDOM UNIFORM(low, high, seed)", "random_uniform(low, high, seed)"),
    _stretched("WEIBULL", "shape, "),
]

# These have no meaning in `.sd`: the reader puts what they read in their place.
FILES = [
    *(
        Foreign(f"GET {origin} {signature}", "", note)
        for origin in ("DIRECT", "XLS")
        for signature, note in {
            "CONSTANTS(file, tab, cell)": "A cell without a number is 0, with a warning.",
            "DATA(file, tab, times, cell)": "Cells without a number are gaps.",
            "LOOKUPS(file, tab, xs, cell)": "Cells without a number are gaps.",
            "SUBSCRIPT(file, tab, first, last, prefix)": "",
        }.items()
    ),
    Foreign("GET VDF CONSTANTS(file, name, at)", ""),
    Foreign("GET VDF DATA(file, name, start, slope)", ""),
    Foreign("GET VDF LOOKUPS(file, name, start, slope)", ""),
]

FAMILIES = {
    "Arithmetic": ARITHMETIC,
    "Time and levels": TIME,
    "Delays and smooths": DELAYS,
    "Queues": QUEUES,
    "Lookups": LOOKUPS,
    "Data": DATA,
    "Arrays": ARRAYS,
    "Allocation": ALLOCATION,
    "Finance": FINANCE,
    "Random numbers": RANDOM,
    "Files": FILES,
}
RECORDS = [record for family in FAMILIES.values() for record in family if record.meaning]
FUNCTIONS = {key(record.name): record for record in RECORDS}
READERS = {key(record.name): record for record in FILES}

# Other forms of a function, which the reader chooses from the call.
PIPELINE = Foreign("DELAYP(x, t)", "delay_contents(x, t, order=3)")
TRANSPOSED_INVERSE = Foreign("INVERT MATRIX(matrix, size)", "invert_matrix(matrix, 1)")
SELECT_OVER_SEVERAL = Foreign(
    FUNCTIONS["vector_select"].signature,
    "select_result(missing, action, sum({0}) != na), sum({0}, 0)), prod({0}, 1)), "
    "min({0}, inf)), max({0}, -inf)))".format("selected(selection, x, action"),
)
# Of the points `x` and `y` of a data equation, in place of a series' own.
OF_POINTS = {
    "cumulate": "points_cumulative(x, y, held(time))",
    "cumulatef": "points_cumulative(x, y, inf)",
    "get_data_total_points": "points_count(y)",
    **{
        f"get_data_{name}": f"points_statistic(x, y, from, to, {number})"
        for number, name in enumerate(("min", "max", "mean", "stdv", "median"), 1)
    },
}

REFUSED = {
    "A FUNCTION OF": "The equation is not finished. Write it.",
    "FIND ZERO": "Use SIMULTANEOUS, or break the loop with a level.",
    "GET 123 CONSTANTS": "Save the sheet as a workbook, and use GET XLS CONSTANTS.",
    "GET 123 DATA": "Save the sheet as a workbook, and use GET XLS DATA.",
    "GET 123 LOOKUPS": "Save the sheet as a workbook, and use GET XLS LOOKUPS.",
}
