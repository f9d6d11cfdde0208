import numpy as np
import pytest
import scipy.linalg

from qlsets import QlsError, Subspace

VECTORS = np.random.default_rng(1).standard_normal((40, 300)).astype(np.float32)


def test_dependent_float32_vectors_add_no_dimension():
    assert Subspace.span([*VECTORS[:3], VECTORS[0], VECTORS[0] - 2 * VECTORS[1]]).dim == 3


def test_a_short_vector_counts_as_much_as_a_long_one():
    assert Subspace.span([[1e-9, 0, 0], [0, 1e9, 0], [0, 0, 0]]).dim == 2


def test_degrees_snap_to_0_and_1():
    a = Subspace.span(VECTORS[:8])
    assert (a.member(VECTORS[3]), (~a).member(VECTORS[3])) == (1, 0)
    assert Subspace.span(VECTORS[:0]).member(VECTORS[0]) == 0


def test_angles_agree_with_scipy():
    a, b = VECTORS[:7].astype(float), VECTORS[5:20].astype(float)
    expected = np.sort(np.degrees(scipy.linalg.subspace_angles(a.T, b.T)))
    np.testing.assert_allclose(Subspace.span(a).angles(Subspace.span(b)), expected, atol=1e-4)


def test_tiny_angles_are_resolved():
    rotation = np.linalg.qr(VECTORS[:6, :6].astype(float)).Q
    a = Subspace.span(np.eye(6)[:3] @ rotation)
    b = Subspace.span((np.eye(6)[:3] + np.diag([0, 2e-6, 5e-7]) @ np.eye(6)[3:]) @ rotation)
    assert (a & b).dim == 2
    assert np.radians(a.angles(b)[2]) == pytest.approx(2e-6, rel=1e-6)


def test_the_angle_is_the_intersection_tolerance():
    a, b = Subspace.span([1, 0]), Subspace.span([1, 3**0.5])
    assert [a.intersect(b, angle).dim for angle in (0, 59.9, 60, 89)] == [0, 0, 1, 1]


def test_rank_keeps_the_strongest_directions():
    truncated = Subspace.span([[1, 0.1, 0], [1, -0.1, 0], [0, 0, 1]], rank=1)
    assert truncated == Subspace.span([1, 0, 0])


def test_jaccard():
    a, b, empty = Subspace.span(VECTORS[:3]), Subspace.span(VECTORS[2:5]), Subspace.span(VECTORS[:0])
    assert (a.jaccard(b), a.jaccard(empty), empty.jaccard(empty)) == (1 / 5, 0, 1)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: Subspace.span([[1, np.nan]]), "not finite"),
        (lambda: Subspace.span([[1], [1, 2]]), "matrix of numbers"),
        (lambda: Subspace.span([1, 0], angle=90), "from 0 to 89"),
        (lambda: Subspace.span([1, 0]).member([1, 0, 0]), "3 dimensions"),
        (lambda: Subspace.span([1, 0]) & Subspace.span([1, 0, 0]), "2 and 3 dimensions"),
    ],
)
def test_bad_input(action, message):
    with pytest.raises(QlsError, match=message):
        action()
