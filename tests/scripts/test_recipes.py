import importlib
import os
import shlex
import subprocess

import pytest
from accelerate.commands.config.config_args import load_config_from_file

from recipes import results_page
from tests.helpers import ROOT

RECIPES = sorted(path for path in ROOT.glob("recipes/*/*.sh") if path.name != "settings.sh")


class Parsed(Exception):
    pass


@pytest.mark.parametrize("profile", ["paper", "small"])
@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_every_command_of_a_recipe_parses(recipe, profile, monkeypatch):
    environment = os.environ | {"PROFILE": profile, "DRY_RUN": "1", "SEEDS": "1", "LANGUAGES": "eng"}
    printed = subprocess.run([recipe, "--use_cpu"], env=environment, capture_output=True, text=True, check=True).stdout
    assert printed and f"{recipe.name}`" in (ROOT / "recipes/README.md").read_text()
    for command in map(shlex.split, printed.splitlines()):
        place = next(place for place, word in enumerate(command) if word.endswith(".py"))
        script = importlib.import_module(command[place].rpartition("/")[2].removesuffix(".py"))

        def parse_and_stop(*args, parse=script.parse_arguments):
            parse(*args)
            raise Parsed

        with monkeypatch.context() as patch, pytest.raises(Parsed):
            patch.setattr(script, "parse_arguments", parse_and_stop)
            script.main(command[place + 1 :])


@pytest.mark.parametrize(("name", "kind"), [("ddp", "MULTI_GPU"), ("multi_node", "MULTI_GPU"), ("fsdp", "FSDP")])
def test_accelerate_reads_its_configs(name, kind):
    assert load_config_from_file(str(ROOT / f"recipes/accelerate/{name}.yaml")).distributed_type == kind


def test_the_results_page_agrees_with_the_result_files():
    page = results_page.PAGE.read_text("utf-8")
    assert results_page.filled(page) == page
    assert results_page.filled(page.replace("| test F1 |", "| changed |")) == page
