"""Operations on orthonormal bases, stored as float64 row vectors."""

from dataclasses import dataclass

import numpy as np

from qlsets.core.arrays import Floats, compute_norms, normalize_rows

# The tolerance for rank, angles (in radians), equality and inclusion. Linearly dependent float32 vectors
# leave singular values near 2e-8; those of independent word vectors start near 5e-5.
TOLERANCE = 1e-6


def orthonormalize_rows(vectors: Floats) -> Floats:
    """Return a basis for the span of roughly unit-length `vectors`, by descending singular value."""
    if len(vectors) > vectors.shape[1]:
        vectors = np.linalg.qr(vectors).R
    singular_vectors, singular_values, _ = np.linalg.svd(vectors.T, full_matrices=False)
    return np.ascontiguousarray(singular_vectors[:, singular_values > TOLERANCE].T)


def remove_projection(vectors: Floats, basis: Floats) -> Floats:
    """Return `vectors` minus their projection onto `basis`."""
    return vectors - (vectors @ basis.T) @ basis


def compute_complement(basis: Floats) -> Floats:
    """Return a basis for the orthogonal complement of `basis`."""
    return np.ascontiguousarray(np.linalg.qr(basis.T, mode="complete").Q[:, len(basis) :].T)


@dataclass(frozen=True, slots=True)
class PrincipalAngles:
    """Principal angles in radians, in ascending order, with one direction for each angle."""

    angles: Floats
    directions: Floats

    @property
    def degrees(self) -> Floats:
        return np.degrees(np.where(self.angles <= TOLERANCE, 0.0, self.angles))

    def count_within(self, degrees: float) -> int:
        return int(np.count_nonzero(self.angles <= np.radians(degrees) + TOLERANCE))


def _split_principal_vectors(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Return the principal vectors of `a`, nearest to `b` first, as components inside and outside `b`."""
    coefficients, cosines, _ = np.linalg.svd(a @ b.T)
    directions = coefficients.T @ a
    # Cosines cannot resolve tiny angles, so those directions are separated by their sines.
    near_count = int(np.count_nonzero(cosines > 0.999))
    if near_count > 1:
        rotation = np.linalg.svd(remove_projection(directions[:near_count], b), full_matrices=False).U
        directions[:near_count] = rotation.T[::-1] @ directions[:near_count]
    inside = (directions @ b.T) @ b
    return inside, directions - inside


def compute_principal_angles(a: Floats, b: Floats) -> PrincipalAngles:
    """Return the principal angles of two spans. Each direction bisects its pair of principal vectors."""
    if len(a) > len(b):
        a, b = b, a
    inside, outside = _split_principal_vectors(a, b)
    cosines = compute_norms(inside)
    projections = normalize_rows(inside) * (cosines > TOLERANCE)[:, None]
    return PrincipalAngles(
        np.arctan2(compute_norms(outside), cosines), normalize_rows(inside + outside + projections)
    )


def compute_complement_angles(a: Floats, b: Floats) -> PrincipalAngles:
    """Return the angles between `a` and the complement of `b`, with directions in that complement."""
    inside, outside = (component[::-1][: a.shape[1] - len(b)] for component in _split_principal_vectors(a, b))
    return PrincipalAngles(np.arctan2(compute_norms(inside), compute_norms(outside)), normalize_rows(outside))
