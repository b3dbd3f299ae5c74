from pathlib import Path

import sim2real  # noqa: F401  It turns ONNX Runtime's telemetry off, before any test imports that.

HERE = Path(__file__).parent
SLOW = {HERE / line for line in (HERE / "slow.txt").read_text().splitlines() if not line.startswith("#")}
assert all(map(Path.exists, SLOW)), "tests/slow.txt names a file that is gone."


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="leave out the files in tests/slow.txt, unless they are named"
    )
    parser.addoption("--all", action="store_true", help="undo --quick")


def pytest_ignore_collect(collection_path, config):
    return (config.getoption("quick") and not config.getoption("all") and collection_path in SLOW) or None
