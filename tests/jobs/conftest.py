from tests.control.conftest import serve  # noqa: F401 (a fixture)
