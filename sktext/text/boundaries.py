"""The separator before each word of a `Corpus`, in ascending order of strength."""

from ._scan_kernels import CLAUSE_BOUNDARY as CLAUSE
from ._scan_kernels import HYPHEN_BOUNDARY as HYPHEN
from ._scan_kernels import NO_BOUNDARY as NONE
from ._scan_kernels import SPACE_BOUNDARY as SPACE

__all__ = ["CLAUSE", "HYPHEN", "NONE", "SPACE"]
