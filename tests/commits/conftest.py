from tests.run.test_what_lands import project  # noqa: F401 (a fixture)
