"""Vensim models with thousands of elements, in the forms that SDEverywhere reads too."""

CLOCK = "INITIAL TIME = 0; FINAL TIME = 100; TIME STEP = 0.125; SAVEPER = 1"

# Each has the constant `scale` and the output `total`.
MODELS = {
    "cohorts": """
        Region: (r1-r30); Age: (a1-a101);
        Younger: (a1-a100) -> Older; Older: (a2-a101) -> Younger;
        scale = 1;
        frailty[Age] = 0.0002 * EXP(Age / 15);
        fertility[Age] = IF THEN ELSE(Age > 18 :AND: Age < 45, 0.04, 0);
        room[Region] = 90000 + 1000 * Region;
        people[Region, a1] = INTEG(births[Region] - deaths[Region, a1] - ageing[Region, a1], 1000);
        people[Region, Older] = INTEG(
            ageing[Region, Younger] - deaths[Region, Older] - ageing[Region, Older], 1000);
        ageing[Region, Age] = people[Region, Age] / 1.0001;
        crowding[Region] = SUM(people[Region, Age!]) / room[Region];
        deaths[Region, Age] = people[Region, Age] * frailty[Age] * (1 + crowding[Region]) * scale;
        births[Region] = SUM(people[Region, Age!] * fertility[Age!]);
        total = SUM(people[Region!, Age!])
    """,
    "contacts": """
        Place: (p1-p150); Age: (a1-a16); Other <-> Age;
        scale = 1;
        contacts[Age, Other] = 0.2 / (1 + ABS(Age - Other));
        pressure[Place, Age] = scale * SUM(contacts[Age, Other!] * ill[Place, Other!]) / 1000;
        infecting[Place, Age] = healthy[Place, Age] * (1 - EXP(-pressure[Place, Age]));
        falling ill[Place, Age] = exposed[Place, Age] / 3;
        recovering[Place, Age] = ill[Place, Age] / (4 + Age / 8);
        healthy[Place, Age] = INTEG(-infecting[Place, Age], 1000);
        exposed[Place, Age] = INTEG(infecting[Place, Age] - falling ill[Place, Age], Place / 100);
        ill[Place, Age] = INTEG(falling ill[Place, Age] - recovering[Place, Age], 0);
        total = SUM(ill[Place!, Age!])
    """,
    "shops": """
        Shop: (s1-s5003);
        scale = 1;
        service((0, 0), (0.2, 0.4), (0.4, 0.73), (0.6, 0.88), (0.8, 0.96), (1, 1), (2, 1));
        demand[Shop] = scale * (100 + Shop / 50) * (1 + STEP(0.3, 10)) * (price[Shop] / 10) ^ -0.7;
        expected[Shop] = SMOOTHI(demand[Shop], 4, 100);
        cover[Shop] = stock[Shop] / (3 * expected[Shop]);
        sales[Shop] = demand[Shop] * service(cover[Shop]);
        orders[Shop] = MAX(0, expected[Shop] + (3 * expected[Shop] - stock[Shop]) / 5);
        arrivals[Shop] = DELAY3(orders[Shop], 6);
        stock[Shop] = INTEG(arrivals[Shop] - sales[Shop], 300);
        price[Shop] = INTEG(price[Shop] * IF THEN ELSE(cover[Shop] < 1, 0.02, 0.01)
            * (1 - cover[Shop]), 10);
        total = SUM(sales[Shop!] * price[Shop!])
    """,
}


def text(name):
    equations = f"{MODELS[name]}; {CLOCK}".split(";")
    return "{UTF-8}\n" + "".join(f"{equation.strip()} ~~|\n" for equation in equations)
