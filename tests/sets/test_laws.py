"""The laws of the algebra, on sets drawn from one small pool of vectors so that they overlap and depend."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from qlsets import Subspace

DIM = 5
_BASE_VECTORS = np.random.default_rng(0).integers(-3, 4, (6, DIM))
POOL = np.vstack(
    [
        _BASE_VECTORS,
        _BASE_VECTORS[0] + _BASE_VECTORS[1],
        _BASE_VECTORS[2] - 2 * _BASE_VECTORS[3],
        -_BASE_VECTORS[0],
        np.eye(DIM, dtype=int),
    ]
)
EMPTY, FULL = ([], False), (list(range(len(POOL))), False)

subspace_specs = st.tuples(st.lists(st.integers(0, len(POOL) - 1), max_size=7), st.booleans())
angles = st.sampled_from([0.0, 10.0, 45.0, 60.0, 89.0]) | st.floats(0, 89)


def build_subspace(spec, angle=0.0):
    rows, negated = spec
    span = Subspace.span(POOL[rows], angle=angle)
    return ~span if negated else span


@given(subspace_specs, subspace_specs, angles)
@example(EMPTY, EMPTY, 60)
@example(FULL, EMPTY, 60)
@example(FULL, ([0, 1, 6], True), 89)
def test_laws_at_every_angle(first, second, angle):
    a, b = build_subspace(first, angle), build_subspace(second, angle)
    assert ~(a | b) == ~a & ~b
    assert ~(a & b) == ~a | ~b
    assert ~~a == a
    assert a & b == b & a
    assert a | b == b | a
    assert a & a == a
    assert a | a == a
    assert a - b == a & ~b
    assert (a & ~a).dim == 0
    assert (a | ~a).dim == DIM
    assert 0 <= a.jaccard(b) == b.jaccard(a)


@given(subspace_specs, subspace_specs, subspace_specs)
@example(EMPTY, FULL, ([0, 8], False))
def test_laws_of_quantum_logic(first, second, third):
    a, b, c = build_subspace(first), build_subspace(second), build_subspace(third)
    assert (a & b) & c == a & (b & c)
    assert (a | b) | c == a | (b | c)
    assert a & (a | b) == a
    assert a | (a & b) == a
    assert (a & b) <= a <= (a | b)
    superset = a | b
    assert a | (~a & superset) == superset


def test_distributivity_fails():
    x, y, diagonal = (Subspace.span(v) for v in ([1, 0], [0, 1], [1, 1]))
    assert (diagonal & (x | y)).dim == 1
    assert ((diagonal & x) | (diagonal & y)).dim == 0


def test_above_angle_0_an_intersection_lies_between_its_operands():
    a, b = Subspace.span([1, 0, 0], angle=60), Subspace.span([1, 1, 0], angle=60)
    assert (a & b).angles(a) == pytest.approx([22.5])
    assert not (a & b) <= a
    assert a | (a & b) != a


@given(subspace_specs, st.lists(st.integers(0, len(POOL) - 1), max_size=4), angles)
def test_subtracted_vectors_have_degree_0(first, rows, angle):
    difference = build_subspace(first, angle) - build_subspace((rows, False))
    assert not difference.members(POOL[rows]).any()


# An independent implementation: Gaussian elimination on exact fractions.


def row_reduce(rows):
    rows, pivot_rows = (
        [[Fraction(int(x)) if not isinstance(x, Fraction) else x for x in row] for row in rows],
        [],
    )
    for column in range(DIM):
        if pivot := next((row for row in rows if row[column]), None):
            pivot = [x / pivot[column] for x in pivot]
            rows, pivot_rows = (
                [[x - row[column] * p for x, p in zip(row, pivot, strict=True)] for row in matrix]
                for matrix in (rows, pivot_rows)
            )
            pivot_rows.append(pivot)
    return pivot_rows


def compute_null_space(rows):
    pivots = {next(c for c, x in enumerate(row) if x): row for row in row_reduce(rows)}
    free_columns = [column for column in range(DIM) if column not in pivots]
    return [[-pivots[c][f] if c in pivots else Fraction(c == f) for c in range(DIM)] for f in free_columns]


def build_exact_basis(spec):
    rows, negated = spec
    return compute_null_space(POOL[rows]) if negated else row_reduce(POOL[rows])


def compute_projector(rows):
    matrix = np.array(row_reduce(rows), float).reshape(-1, DIM)
    return matrix.T @ np.linalg.solve(matrix @ matrix.T, matrix)


@given(subspace_specs, subspace_specs)
@example(EMPTY, FULL)
@example(([0, 1], False), ([6, 2], False))
def test_angle_0_agrees_with_exact_arithmetic(first, second):
    a, b, x, y = (
        build_subspace(first),
        build_subspace(second),
        build_exact_basis(first),
        build_exact_basis(second),
    )
    for subspace, rows in [
        (~a, compute_null_space(x)),
        (a | b, x + y),
        (a & b, compute_null_space(compute_null_space(x) + compute_null_space(y))),
        (a - b, compute_null_space(compute_null_space(x) + y)),
    ]:
        assert subspace.dim == len(row_reduce(rows))
        np.testing.assert_allclose(subspace.project(np.eye(DIM)), compute_projector(rows), atol=1e-9)
        expected = np.linalg.norm(POOL @ compute_projector(rows), axis=1) / np.linalg.norm(POOL, axis=1)
        np.testing.assert_allclose(subspace.members(POOL), expected, atol=1e-9)
        np.testing.assert_allclose([subspace.member(v) for v in POOL], expected, atol=1e-9)
    assert (a <= b) == (len(row_reduce(x + y)) == len(y))
    assert (a == b) == (row_reduce(x) == row_reduce(y))
