"""The long fault drills: `pytest -s benchmarks/drills`. The quick ones are in tests/sweep."""

import tests.conftest  # noqa: F401  Keeps Ray and MLflow on loopback, as in the tests.
