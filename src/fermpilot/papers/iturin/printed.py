"""What Peng et al. (2014), Microb. Cell Fact. 13:54, print beyond the runs themselves."""

FACTORS = ("Asn", "Glu", "Pro")
RANGES = ((50, 185), (200, 380), (50, 185))
GENERATORS = (1, 5, 7)

# The columns of predictions in Table 1 ("training") and Table 3 ("test").
PREDICTIONS: dict[tuple[str, str], list[float]] = {
    ("quadratic", "training"): [
        *(11928.7, 10978.9, 12608.0, 12458.5, 12493.4),
        *(13110.6, 12625.8, 12589.4, 11930.7, 12694.6),
    ],
    ("network", "training"): [11866, 10966, 12622, 12419, 12492, 13048, 12602, 12513, 11893, 12702],
    ("quadratic", "test"): [
        *(10647.9, 11255.8, 10696.4, 11533.6, 13451.9, 12245.0, 11656.8, 12968.4),
        *(11153.5, 12787.5, 12527.9, 10197.3, 11066.0, 11551.1, 12649.5),
    ],
    ("network", "test"): [
        *(12085, 11481, 10439, 12128, 13074, 12381, 11778, 12950),
        *(11863, 12068, 12288, 9910, 11675, 11232, 12532),
    ],
}

# Table 2: coefficient, SE, t, p and sequential sum of squares.
REGRESSION = {
    "Constant": (-4864, 1002, -4.86, 0.040, None),
    "Asn": (59.97, 4.91, 12.21, 0.007, 642299),
    "Glu": (87.57, 8.63, 10.15, 0.010, 6239),
    "Pro": (21.81, 5.45, 4.00, 0.057, 298991),
    "Asn²": (-0.23, 0.014, -15.97, 0.004, 656908),
    "Glu²": (-0.15, 0.015, -10.10, 0.010, 1445754),
    "Pro²": (-0.075, 0.015, -4.95, 0.039, 111229),
    "Asn×Pro": (0.0011, 0.028, 0.04, 0.972, 7),
}
REGRESSION_FIT = {"F": 105.55, "p": 0.009, "R²": 0.997, "S": 65.4117}
EQUATION = (-4864, 60.0, 87.6, 21.8, -0.226, -0.150, -0.0752, 0.0011)

HIDDEN_UNITS = 7
SCALED_MSE = {"training": 7.74e-4, "test": 0.083}

# Table 4 and the text on Figure 2: amplitude, S, and slope near the edges.
SENSITIVITY = {"Asn": (45.4, 271.1, 660.5), "Glu": (60.6, 54.8, 428.5), "Pro": (45.4, 114.4, 292.0)}
# Table 5: the values coded −2 to 2.
CODED_VALUES = {
    "Asn": (50, 83.75, 117.5, 151.25, 185),
    "Glu": (200, 245, 290, 335, 380),
    "Pro": (50, 83.75, 117.5, 151.25, 185),
}

# Table 6: "RMSE", r and error %.
COMPARISON = {
    ("quadratic", "training"): (32.21, 0.9986, 0.26),
    ("network", "training"): (4.84, 1.0, 0.039),
    ("quadratic", "test"): (483.12, 0.7858, 4.15),
    ("network", "test"): (237.58, 0.9262, 2.19),
}

# Each model's optimum and its predicted titer; the mean and SD of three flasks there; and the error in %.
OPTIMA = {"quadratic": ((133.1, 292, 145.9), 13509.1), "network": ((155, 320, 160), 13257)}
VERIFIED = {"quadratic": (13221.7, 275.7), "network": (13364.5, 271.3)}
VERIFICATION_ERROR = {"quadratic": 2.17, "network": 0.8}
CONTROL = (9929.0, 280.9)
FLASKS = 3
GAIN_PERCENT = 34.6
