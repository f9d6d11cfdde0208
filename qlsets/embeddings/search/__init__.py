"""Scans and exact rankings over a whole vocabulary."""

from qlsets.embeddings.search.index_policy import get_quantized_index as get_quantized_index
from qlsets.embeddings.search.index_policy import limit_blas_between_scans as limit_blas_between_scans
from qlsets.embeddings.search.ranking import Ranking as Ranking
from qlsets.embeddings.search.ranking import RowIndices as RowIndices
from qlsets.embeddings.search.ranking import ScoreFunction as ScoreFunction
from qlsets.embeddings.search.ranking import compute_cosine_bounds as compute_cosine_bounds
from qlsets.embeddings.search.ranking import find_nearest as find_nearest
from qlsets.embeddings.search.ranking import rank_candidates as rank_candidates
from qlsets.embeddings.search.ranking import score_exactly as score_exactly
from qlsets.embeddings.search.ranking import select_candidates as select_candidates
from qlsets.embeddings.search.ranking import select_top as select_top
from qlsets.embeddings.search.scan import FLOAT32_ERROR as FLOAT32_ERROR
from qlsets.embeddings.search.scan import compute_products as compute_products
from qlsets.embeddings.search.scan import iter_products as iter_products
from qlsets.embeddings.search.scan import iter_row_blocks as iter_row_blocks
