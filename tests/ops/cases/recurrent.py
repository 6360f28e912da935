"""Expected values come from the textbook formulas, a step at a time, and gradients from running
those on complex numbers."""

import numpy as np
from numpy import tanh

from opwire import ops
from tests.support.case import Case, Sample, f64, i32, nan, signed

TIME, BATCH, UNITS = 3, 2, 2
X, H, C, G = (signed(*shape, BATCH, UNITS) for shape in ([TIME], [], [], [TIME]))
LENGTHS = i32(2, 0)


def weights(gates):
    return signed(UNITS, gates * UNITS), signed(UNITS, gates * UNITS), signed(gates * UNITS)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def run(step, state, xs, order=range(TIME), lengths=(TIME, TIME)):
    """Each value of the state at every step, and then at the last."""
    seen = [0] * TIME
    for t in order:
        is_run = t < np.array(lengths)[:, None]
        state = np.where(is_run, step(xs[t], *state), state)
        seen[t] = state * is_run
    return [*np.stack(seen, 1), *state]


def gradients(function, inputs, *seeds):
    def slope(k, at):
        moved = [x.astype(complex) for x in inputs]
        moved[k][at] += 1e-30j
        return sum((y.imag * g).sum() for y, g in zip(function(*moved), seeds, strict=True)) * 1e30

    return [
        np.reshape([slope(k, at) for at in np.ndindex(x.shape)], x.shape)
        for k, x in enumerate(inputs)
    ]


def case(op, want, **others):
    return Case(op, want, "float64", 1e-12, 1e-14, **others)


ELMAN, BACK = ((*weights(1)[:2], signed(2 * UNITS)) for _ in range(2))


def elman(wx, wh, b, h=0 * H, **steps):
    return run(lambda x, h: [tanh(x @ wx + h @ wh + b[:UNITS] + b[UNITS:])], [h], X, **steps)


FORWARDS, BACKWARDS = elman(*ELMAN, lengths=LENGTHS), elman(*BACK, order=(2, 1, 0), lengths=LENGTHS)
BOTH = elman(*ELMAN, H), elman(*BACK, C, order=(2, 1, 0))
PADDED = np.where(np.arange(TIME)[:, None, None] < LENGTHS[:, None], X, nan)

GRU_CELL = X[0], H, signed(4, 4), signed(4, 2), signed(4), signed(2)
GRU = X, H, *weights(3)


def gru_cell(x, h, w_ru, w_c, b_ru, b_c):
    r, u = np.hsplit(sigmoid(np.hstack([x, h]) @ w_ru + b_ru), 2)
    c = tanh(np.hstack([x, r * h]) @ w_c + b_c)
    return r, u, c, u * h + (1 - u) * c


def gru(xs, h, wx, wh, b):
    def step(x, h):
        r, u, _ = np.hsplit(sigmoid(x @ wx + h @ wh + b), 3)
        return [u * h + (1 - u) * tanh((x @ wx + b)[:, 4:] + r * (h @ wh)[:, 4:])]

    return run(step, [h], xs)[:1]


SRU_W, SRU_B = weights(3)[0], signed(2 * UNITS)


def sru_cell(x, c, w, b, mask=1):
    z, f, r = np.hsplit(x @ w, 3)
    f, r = sigmoid(f + b[:UNITS]), sigmoid(r + b[UNITS:])
    c = f * c + (1 - f) * z
    return r * tanh(c) * mask + (1 - r) * x, c


def sru(x, w, b, c):
    """On one sequence, as [1, features, time]. It also gives the last cell."""
    step = lambda x, _, c: sru_cell(x, c, w.reshape(6, 2).T, b.ravel())  # noqa: E731
    h, cells, _, last = run(step, [c, c], x.transpose(2, 0, 1), lengths=[TIME])
    return h.transpose(1, 2, 0), cells.transpose(1, 2, 0), last


def sru_bi(x, w, b, c):
    """w has a matrix for each step, and the mask is H."""
    w = w[..., [0, 3, 1, 4, 2, 5]]
    step = lambda t, _, c: sru_cell(x[t] * H, c, w[t], b, H)  # noqa: E731
    both = [run(step, [c, c], range(TIME), order) for order in ((0, 1, 2), (2, 1, 0))]
    return [np.where([True, False], *pair) for pair in zip(*both, strict=True)]


SRU = X[:, :1].transpose(1, 2, 0), SRU_W.T, SRU_B, C[:1]
SRU_G = G[:, :1].transpose(1, 2, 0)
SRU_BI, EACH_STEP = (X, SRU_W, SRU_B, C), (X, np.stack([SRU_W] * TIME), SRU_B, C)

WX, WH, B = weights(4)
PEEP, PROJECT = signed(3 * UNITS), signed(UNITS, UNITS)
ICFO = [0, 1, 4, 5, 2, 3, 6, 7]
BLOCK = np.vstack([WX, WH])[:, ICFO], *np.split(PEEP, 3), B[ICFO]


def lstm_values(x, wx, wh, b, h, c, peep, bias=0, clip=None, squash=tanh):
    (i, f, z, o), peep = np.hsplit(x @ wx + h @ wh + b, 4), np.split(peep, 3)
    i, f, z = sigmoid(i + c * peep[0]), sigmoid(f + c * peep[1] + bias), tanh(z)
    c = np.clip(f * c + i * z, -clip, clip) if clip else f * c + i * z
    o = sigmoid(o + c * peep[2])
    return i, c, f, o, z, squash(c), o * squash(c)


def lstm_cell(*tensors, **args):
    values = lstm_values(*tensors, **args)
    return values[-1], values[1]


def projecting(x, h, c):
    h, c = lstm_cell(x, WX, WH, B, h, c, PEEP, 1, 0.3)
    return np.clip(h @ PROJECT, -0.1, 0.1), c


def lstm(xs, wx=WX, wh=WH, b=B, h=H, c=C, peep=PEEP, **steps):
    return run(lambda x, h, c: lstm_cell(x, wx, wh, b, h, c, peep), [h, c], xs, **steps)


def twice(x):
    return np.stack([x, x])


CELL = X[0], WX, WH, B, H, C, PEEP
PROJECTING = {"peephole": True, "projection": True, "forget_bias": 1}
PROJECTING |= {"cell_clip": 0.3, "projection_clip": 0.1}
BLOCK_STEPS = run(lambda x, *v: lstm_values(x, WX, WH, B, v[-1], v[1], 0 * PEEP), [C] * 6 + [H], X)[
    :7
]
STARTED = (LENGTHS > 0)[:, None]
ONE_WAY, OTHER_WAY = lstm(X, lengths=LENGTHS), lstm(X, order=(2, 1, 0), lengths=LENGTHS)
FROM_THE_END = lstm(X[::-1], b=0, h=0 * H, c=0 * C, peep=0 * PEEP, lengths=LENGTHS)[0][::-1]
DOUBLED = [*map(twice, (WX, WH, B))], [*map(twice, (H, C, PEEP))]
LAYER_GRADIENTS = gradients(lambda *given: lstm(*given, lengths=(2, 3))[::3], (X, *CELL[1:]), G, H)

CASES = [
    case(ops.StaticRNN(X, *ELMAN, H), BOTH[0]),
    case(
        ops.DynamicRNN(PADDED.swapaxes(0, 1), *ELMAN, max_time_step=LENGTHS),
        [FORWARDS[0].swapaxes(0, 1), FORWARDS[1]],
        nd4j={"iArgs": [0]},
    ),
    case(
        ops.DynamicBidirectionalRNN(X, *ELMAN, *BACK, max_time_step=LENGTHS, time_major=True),
        [FORWARDS[0], BACKWARDS[0], FORWARDS[1], BACKWARDS[1]],
    ),
    case(
        ops.StaticBidirectionalRNN(X, *ELMAN, *BACK, H, C),
        [np.dstack([BOTH[0][0], BOTH[1][0]]), BOTH[0][1], BOTH[1][1]],
    ),
    case(ops.GRUCell(*GRU_CELL), gru_cell(*GRU_CELL)),
    case(ops.GRUCellBp(*GRU_CELL, *G, C), gradients(gru_cell, GRU_CELL, *G, C)),
    case(ops.GRU(*GRU), gru(*GRU)),
    case(ops.GRU(X[:0], *GRU[1:]), [X[:0]]),
    case(ops.GRUBp(*GRU, G), gradients(gru, GRU, G)),
    case(ops.SRUCell(X[0], C, SRU_W, SRU_B), sru_cell(X[0], C, SRU_W, SRU_B)),
    case(ops.SRU(*SRU), sru(*SRU)[:2]),
    case(
        ops.SRUBp(*SRU, sru(*SRU)[1], H[:1], SRU_G),
        gradients(sru, (SRU[0], SRU[1][None], SRU_B[None], SRU[3]), SRU_G, 0, H[:1]),
    ),
    case(ops.SRUBi(*SRU_BI, H), sru_bi(*EACH_STEP)[:2]),
    case(
        ops.SRUBiBp(*SRU_BI, sru_bi(*EACH_STEP)[1], C, G, H),
        gradients(sru_bi, EACH_STEP, G, 0, 0, C),
    ),
    case(
        ops.LSTMCell(X[0], H, C, WX, WH, PEEP, PROJECT, B, **PROJECTING),
        projecting(X[0], H, C),
        nd4j={"iArgs": [1, 1], "tArgs": [0.3, 0.1, 1]},
    ),
    case(ops.LSTM(X, H, C, WX, WH, PEEP, PROJECT, B, **PROJECTING), run(projecting, [H, C], X)[:2]),
    case(
        ops.LSTMBlockCell(X[0], C, H, *BLOCK, peephole=True, forget_bias=1, cell_clip=0.3),
        lstm_values(*CELL, 1, 0.3),
        nd4j={"iArgs": [1], "tArgs": [1, 0.3]},
    ),
    case(
        ops.LSTMBlock(i32(3), X.transpose(1, 2, 0), C, H, *BLOCK, data_format="nst"),
        [y.transpose(1, 2, 0) for y in BLOCK_STEPS],
        nd4j={"iArgs": [0, 1]},
    ),
    case(
        ops.LSTMLayerCell(*CELL, out_act="affine", out_alpha=2, out_beta=3),
        lstm_cell(*CELL, squash=lambda c: 2 * c + 3),
        nd4j={"iArgs": [2, 0, 3], "tArgs": [0, 2, 3], "bArgs": [True, True]},
    ),
    case(ops.LSTMLayerCellBp(*CELL, G[0]), gradients(lstm_cell, CELL, G[0], 0)),
    case(ops.LSTMLayer(X, WX, WH, seq_len=LENGTHS, direction_mode="bwd"), [FROM_THE_END]),
    case(
        ops.LSTMLayer(
            PADDED.swapaxes(0, 1),
            *DOUBLED[0],
            LENGTHS,
            *DOUBLED[1],
            data_format="nts",
            direction_mode="bidir_concat",
            ret_last_c=True,
        ),
        [
            np.dstack([ONE_WAY[0], OTHER_WAY[0]]).swapaxes(0, 1),
            np.stack([ONE_WAY[3], OTHER_WAY[3]]) * STARTED,
        ],
        nd4j={"iArgs": [1, 3, 2, 0, 0], "bArgs": [True] * 6 + [False, True]},
    ),
    case(
        ops.LSTMLayerBp(X, WX, WH, B, f64(2, 3), H, C, PEEP, dldh=G, dldc_last=H),
        [*LAYER_GRADIENTS[:4], [0, 0], *LAYER_GRADIENTS[4:]],
    ),
]

MISTAKES = [
    ("gru", [X, H, WX, WH, B], {}, r"b: expected the shape \[6\], got \[8\]"),
    ("lstmLayer", [X, WX, WH], {"b_args": [True]}, r"expected 4 \(x, wx, wr, b\), got 3"),
    ("lstmLayer", [X, WX, WH], {"direction_mode": "bidir_sum"}, "wr: expected a rank of 3"),
    ("sru_bi", [X[..., :1], SRU_W, SRU_B, C], {}, "x: expected an even number of features"),
]

FORMS = [("static_rnn", [X, *ELMAN, H], {}, ops.StaticRNN(X, *ELMAN, h0=H))]

GRADIENTS = [
    Sample(ops.StaticRNN(X, *ELMAN, max_time_step=LENGTHS)),
    Sample(ops.GRU(*GRU), 1),
    Sample(ops.SRU(*SRU), 1),
    Sample(ops.SRUBi(*SRU_BI), 1),
    Sample(ops.SRUCell(X[0], C, SRU_W, SRU_B), 1),
    Sample(ops.GRUCell(*GRU_CELL), 1),
    Sample(ops.LSTMCell(X[0], H, C, WX, WH, PEEP, PROJECT, B, **PROJECTING), 1),
    Sample(ops.LSTMBlock(i32(3), X, C, H, *BLOCK), 1),
    Sample(ops.LSTMLayer(X, WX, WH, seq_len=LENGTHS, direction_mode="bwd"), 1),
]
NO_GRADIENT = dict.fromkeys(
    {type(row.op) for row in CASES} - {type(sample.op) for sample in GRADIENTS},
    "it follows from a formula that another sample, or a _bp op's row, checks",
)
