"""A set as a subspace: an orthonormal basis, and a flag for its orthogonal complement."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from qlsets.core.arrays import Floats, check_vectors, compute_norms, normalize_rows
from qlsets.core.errors import QlsError
from qlsets.embeddings.auto_angle import MAX_ANGLE
from qlsets.embeddings.embedding import Embedding
from qlsets.sets import bases
from qlsets.sets.bases import TOLERANCE, PrincipalAngles


def check_angle(angle: float) -> float:
    if not 0 <= angle <= MAX_ANGLE:
        raise QlsError(f"the angle must be from 0 to {MAX_ANGLE:g} degrees, not {angle:g}")
    return angle


class Subspace:
    """A set of vectors, with `&`, `|`, `~`, `-`, `==` and `<=`. Build one with `Subspace.span`.

    Args:
        basis: Orthonormal rows, or a function that returns the subspace when it is first needed.
        negated: Whether the set is the orthogonal complement of `basis`.
        angle: The tolerance of intersections, in degrees. An operation uses its operands' maximum.
        model: The model that the set belongs to, if any.

    Raises:
        QlsError: From any method, if an angle is outside 0 to 89, if a vector is not finite, or if the
            operands differ in model or in `ambient_dim`.
    """

    def __init__(
        self,
        basis: Floats | Callable[[], Subspace],
        negated: bool = False,
        angle: float = 0.0,
        model: Any = None,
    ) -> None:
        self._source, self._negated, self._angle, self.model = basis, negated, angle, model

    @cached_property
    def basis(self) -> Floats:
        """Orthonormal rows. They span the set's complement if it is `negated`."""
        return self._source().basis if callable(self._source) else self._source

    @cached_property
    def negated(self) -> bool:
        return self._source().negated if callable(self._source) else self._negated

    @property
    def angle(self) -> float:
        return self._angle

    @staticmethod
    def span(matrix: Any, rank: int | None = None, *, angle: float = 0.0, model: Any = None) -> Subspace:
        """Return the span of the rows of `matrix`.

        Args:
            matrix: A vector, or a matrix of row vectors.
            rank: The number of top singular vectors to keep; None keeps all.
            angle: The tolerance of intersections, in degrees.
            model: The model that the vectors come from, so that `member` accepts words.

        Raises:
            QlsError: If `matrix` is not numeric and finite, `rank` is negative or `angle` is out of range.
        """
        if rank is not None and rank < 0:
            raise QlsError(f"rank must be 0 or more, not {rank}")
        basis = bases.orthonormalize_rows(normalize_rows(np.atleast_2d(check_vectors(matrix))))
        return Subspace(basis[:rank], False, check_angle(angle), model)

    @property
    def ambient_dim(self) -> int:
        """The dimension of the vector space that contains the set."""
        return int(self.basis.shape[1])

    @property
    def dim(self) -> int:
        return self.ambient_dim - len(self.basis) if self.negated else len(self.basis)

    def at(self, angle: float) -> Subspace:
        """Return the same set with `angle`, in degrees, as the tolerance of its intersections."""
        return Subspace(self.basis, self.negated, check_angle(angle), self.model)

    def directions(self) -> Floats:
        """Return an orthonormal basis of the set as rows, even if it is `negated`."""
        return bases.compute_complement(self.basis) if self.negated else self.basis

    def project(self, vectors: Any) -> Floats:
        """Project `vectors`, a vector or a matrix of row vectors, onto the set."""
        array = self._coerce_vectors(vectors)
        projection = (array @ self.basis.T) @ self.basis
        return array - projection if self.negated else projection

    def member(self, vector: Any) -> float:
        """Return the cosine between the set and `vector`, which may be a word of the set's model."""
        return self.compute_degree(self._check_single_vector(vector))

    def compute_degree(self, vector: Floats) -> float:
        """Return `member(vector)` for a float64 vector that is already validated."""
        coordinates = self.basis.dot(vector)
        projected_square, norm_square = float(coordinates.dot(coordinates)), float(vector.dot(vector))
        if self.negated:
            # Subtraction would lose a small residual to cancellation, so that is computed directly.
            if projected_square < 0.99 * norm_square:
                projected_square = norm_square - projected_square
            else:
                projected_square = float(np.sum((vector - coordinates @ self.basis) ** 2))
        degree = math.sqrt(projected_square / norm_square) if norm_square else 0.0
        return degree if TOLERANCE <= degree <= 1 - TOLERANCE**2 else float(round(degree))

    def members(self, matrix: Any) -> Floats:
        """Return `member` for each row of `matrix`."""
        rows = normalize_rows(self._coerce_vectors(matrix))
        degrees = compute_norms(
            bases.remove_projection(rows, self.basis) if self.negated else rows @ self.basis.T
        )
        # Remove the rounding error next to 0 and 1.
        return np.where(degrees < TOLERANCE, 0.0, np.where(degrees > 1 - TOLERANCE**2, 1.0, degrees))

    def compute_principal_angles(self, other: Subspace) -> PrincipalAngles:
        """Return the principal angles with `other`, and the directions that `&` selects from."""
        self._merge_settings(other)
        if self.negated == other.negated:
            return bases.compute_principal_angles(self.directions(), other.directions())
        positive_set, negated_set = (other, self) if self.negated else (self, other)
        return bases.compute_complement_angles(positive_set.basis, negated_set.basis)

    def angles(self, other: Subspace) -> Floats:
        """Return the principal angles with `other`, in degrees, in ascending order."""
        return self.compute_principal_angles(other).degrees

    def intersect(self, other: Subspace, angle: float | None = None) -> Subspace:
        """Return the directions shared with `other` to within `angle` degrees (default: the sets' own)."""
        merged = self._merge_settings(other)
        if self.negated and other.negated:
            return Subspace(
                bases.orthonormalize_rows(np.vstack([self.basis, other.basis])),
                True,
                merged.angle,
                merged.model,
            )
        principal_angles = self.compute_principal_angles(other)
        tolerance = merged.angle if angle is None else check_angle(angle)
        directions = principal_angles.directions[: principal_angles.count_within(tolerance)]
        return Subspace(bases.orthonormalize_rows(directions), False, merged.angle, merged.model)

    def jaccard(self, other: Subspace) -> float:
        """Return SubspaceJaccard, `dim(self & other) / dim(self | other)`; 1 for two empty sets."""
        union_dim = Subspace.__or__(self, other).dim
        return self.intersect(other).dim / union_dim if union_dim else 1.0

    def __invert__(self) -> Subspace:
        return Subspace(self.basis, not self.negated, self.angle, self.model)

    def __and__(self, other: Subspace) -> Subspace:
        return self.intersect(other) if isinstance(other, Subspace) else NotImplemented

    def __or__(self, other: Subspace) -> Subspace:
        return ~(~self).intersect(~other) if isinstance(other, Subspace) else NotImplemented

    def __sub__(self, other: Subspace) -> Subspace:
        return self & ~other if isinstance(other, Subspace) else NotImplemented

    def __le__(self, other: Subspace) -> bool:
        if not isinstance(other, Subspace):
            return NotImplemented
        if self.negated and other.negated:
            return ~other <= ~self
        self._merge_settings(other)
        return self.dim <= other.dim and self.compute_principal_angles(other).count_within(0) == self.dim

    def __lt__(self, other: Subspace) -> bool:
        return self <= other and self.dim < other.dim

    def __eq__(self, other: object) -> bool:
        return self <= other and self.dim == other.dim if isinstance(other, Subspace) else NotImplemented

    def __repr__(self) -> str:
        return f"<Subspace: {self.dim} of {self.ambient_dim} dimensions>"

    def _check_single_vector(self, vector: Any) -> Floats:
        array = self._coerce_vectors(vector)
        if array.ndim != 1:
            raise QlsError("member takes one vector", "members takes a matrix")
        return array

    def _coerce_vectors(self, vectors: Any) -> Floats:
        if isinstance(vectors, str) and self.model is not None:
            vectors = self.model[vectors]
        return check_vectors(vectors, self.ambient_dim)

    def _merge_settings(self, other: Subspace) -> Subspace:
        """Check that `other` is compatible, and return this set with the result's angle and model."""
        if self.model is not None and other.model is not None and self.model is not other.model:
            raise QlsError("these sets belong to different models")
        if self.ambient_dim != other.ambient_dim:
            raise QlsError(
                f"these sets lie in spaces of {self.ambient_dim} and {other.ambient_dim} dimensions"
            )
        model = other.model if self.model is None else self.model
        return Subspace(self.basis, self.negated, max(self.angle, other.angle), model)


def get_common_model(*values: Any) -> Embedding | None:
    """Return the model that `values` belong to, if any. Raise `QlsError` if they have several."""
    common_model: Embedding | None = None
    for value in values:
        if common_model is None:
            common_model = value.model
        elif value.model is not None and value.model is not common_model:
            sources = " and ".join(str(model.origin["source"]) for model in (common_model, value.model))
            hint = "vectors of two models cannot be compared; put @ after the whole query"
            raise QlsError(f"this mixes two models: {sources}", hint)
    return common_model
