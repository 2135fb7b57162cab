"""Threadlog works when it is installed away from its checkout."""

import shutil
import sys

import pytest

from tests.harness.releases import ROOT, commit_all, copy_sources, run


@pytest.mark.timeout(900)
def test_serving_after_an_install(embedded, tmp_path):
    clone, environment = tmp_path / "clone", tmp_path / "environment"
    copy_sources(clone)
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / file, clone)
    commit_all(clone)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, clone)
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    pip = [sys.executable, "-m", "pip", "--python", environment / "bin" / "python"]
    # The working directory holds someone else's package of the same name as one of ours.
    (embedded.directory / "api").mkdir()
    (embedded.directory / "api" / "__init__.py").write_text("raise SystemExit('shadowed')")

    for source, package in {
        "wheel": next(tmp_path.glob("*.whl")),
        "git": f"git+{clone.as_uri()}",
    }.items():
        run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", package)
        server = embedded.serve(
            program=[environment / "bin" / "threadlog"], data_dir=tmp_path / source
        )
        owner = server.bootstrap()
        channel = owner.new_channel()
        assert [owner.say(channel, "installed")] == owner.history(channel)
        for path in (
            "/docs/static/swagger-ui.css",
            "/",
            "/console/main.js",
            "/console/client/index.js",
        ):
            assert owner.get(path).is_success, path
        assert server.stop() == 0
        run(*pip, "uninstall", "--yes", "threadlog")
