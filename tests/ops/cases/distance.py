import numpy as np
from scipy.spatial.distance import cdist

from opwire import ops
from tests.support.case import Case, Sample, f16, f32, f64, i8, i32, inf, nan, positive

X, Y = f64([1, 2], [3, 4]), f64([1, 0], [6, 8])
THREE = f64([1, 2], [5, 4], [1, 7])

METRICS = {
    ops.Dot: np.dot,
    ops.CosineDistance: "cosine",
    ops.CosineSimilarity: lambda u, v: u @ v / np.hypot(*u) / np.hypot(*v),
    ops.EuclideanDistance: "euclidean",
    ops.ManhattanDistance: "cityblock",
    ops.HammingDistance: "hamming",
    ops.JaccardDistance: lambda u, v: 1 - np.minimum(u, v).sum() / np.maximum(u, v).sum(),
}

CASES = [
    Case(ops.IntegerDistance(i8(-128, 127, 5), 127), want=[[255, 0, 122]], dtype="float64"),
    Case(ops.IntegerDot(i8([-128, 127], [1, 2]), i8([127, 127]), axis=1), [[-127, 381]], "float64"),
    Case(ops.IntegerDot(i32(2**31 - 1, 2**31 - 2), i32(2**31 - 1, -(2**31))), [1], "float64"),
    *(
        Case(op(X, y, axis=1, all_distances=True), want=[cdist(X, y, metric)], atol=1e-15)
        for op, metric in METRICS.items()
        for y in [THREE]
    ),
    Case(ops.Cosine(f64([3, 4], [0, 0]), f64([0, 2]), axis=1), want=[[0.8, nan]]),
    Case(ops.Jaccard(X, f64([2, 2]), axis=1, keep_dims=True), want=[[[1 / 4], [3 / 7]]]),
    Case(ops.Dot(X, Y), want=[51], nd4j={"iArgs": [], "bArgs": [False, False]}),
    Case(ops.Dot(X, f64(1, 10), axis=0, keep_dims=True), want=[[[31, 42]]]),
    Case(ops.Dot(f64(1, 10), X, axis=1), want=[[21, 43]]),
    Case(ops.Dot(X[None], X[0], axis=-1, all_distances=True), want=[[[5], [11]]]),
    Case(ops.Dot(X, Y, all_distances=True), want=[[[51]]]),
    Case(ops.Dot(2, 3), want=[6]),
    Case(ops.Dot(f64(), f64()), want=[0]),
    Case(ops.CosineSimilarity(f32(3e30, 4e30), f32(4e-30, 3e-30)), want=[0.96], rtol=3e-7),
    Case(ops.CosineSimilarity(f64(1, 1, 1, 1), 5), want=[1]),
    Case(ops.CosineDistance(f64([1, 0], [0, 0]), f64(0, 2), axis=1), want=[[1, nan]]),
    Case(ops.EuclideanDistance(X, Y, axis=1), want=[[2, 5]]),
    Case(ops.EuclideanDistance(f16(300, 0), f16(0, 400)), want=[500]),
    Case(ops.ManhattanDistance(i32(1, 5), i32(3, 2)), want=[5], dtype="float64"),
    Case(ops.HammingDistance(X, Y, axis=1), want=[[0.5, 1]]),
    Case(ops.JaccardDistance(f64(1, 1, 0, 1), f64(1, 0, 1, 0)), want=[0.75]),
    Case(
        ops.EqualsWithEps(f64(0, 100, inf, 0, inf, nan), f64(0.1, 105, inf, 0.2, 1, nan), eps=0.1),
        want=[3],
        nd4j={"tArgs": [0.1]},
    ),
]

MISTAKES = [
    ("euclidean", [X, THREE], {}, "broadcast together"),
    ("manhattan", [X, THREE], {"axis": 0, "all_distances": True}, "y: expected sub-tensors"),
    ("cosine", [X, X[:, :1]], {"axis": 1}, "y: expected the size of x along axis 1"),
    ("dot", [X, Y], {"axis": 2}, "axes from -2 to 1"),
]

FORMS = [("equals_with_eps", [X, Y], {"tArgs": [0, 0, 0.5]}, ops.EqualsWithEps(X, Y, eps=0.5))]

GRADIENTS = [
    *(
        Sample(op(positive(2, 3), positive(2, 3), axis=1), order=1)
        for op in (*METRICS, ops.EqualsWithEps)
    ),
    *(
        op(positive(3, 2), positive(3, 4), axis=0, all_distances=True)
        for op in (ops.CosineSimilarity, ops.EuclideanDistance)
    ),
    *(op(positive(2, 3), positive(1, 3), axis=1) for op in (ops.Cosine, ops.Jaccard)),
]

NO_GRADIENT = dict.fromkeys([ops.IntegerDistance, ops.IntegerDot], "it takes only integers")
