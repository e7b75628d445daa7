"""Search structures. This package contains no estimators."""
