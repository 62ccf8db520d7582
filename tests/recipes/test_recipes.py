import importlib
import os
import shlex
import subprocess
from pathlib import Path

import pytest
from accelerate.commands.config.config_args import load_config_from_file

from pairlab.runs.files import read_predictions
from pairlab.training.trainer import PairlabTrainer
from recipes import record_result
from recipes.speed import race, stand_ins
from tests.helpers import ROOT, parse_only, read_json, table

RECIPES = sorted(path for path in ROOT.glob("recipes/*/*.sh") if path.name != "settings.sh")
every_recipe = pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: f"{path.parent.name}/{path.name}")
# Stands in for Python: hands its arguments to the test, and exits with the status that comes back.
RELAY = '#!/usr/bin/env bash\nprintf "%s\\0" "$@"\necho\nread -r status\nexit "$status"\n'


def script_of(path):
    return importlib.import_module(".".join(Path(path).relative_to(ROOT).with_suffix("").parts))


def dry_run(*command, **variables):
    environment = os.environ | {
        "DRY_RUN": "1",
        "PROFILE": "paper",
        "STRUCTBERT": "structbert",
        "MT_DNN": "mt-dnn",
        **variables,
    }
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return list(map(shlex.split, done.stdout.splitlines()))


def smoke(recipe, folder, *flags, **variables):
    """Run the recipe in bash, and its Python commands in this process, which spares each of them the imports."""
    folder.mkdir(exist_ok=True)
    (relay := folder / "python").write_text(RELAY)
    relay.chmod(0o755)
    environment = {"PROFILE": "smoke", "OUT": str(folder), "PYTHON": str(relay), "SEEDS": "1 2", "LANGUAGES": "eng"}
    environment["DATA_DIR"] = ""
    commands, pipes = [], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([recipe, "--use_cpu", *flags], env=os.environ | environment | variables, **pipes) as shell:
        for line in shell.stdout:
            commands.append(line.split("\0")[:-1])
            script_of(commands[-1][0]).main(commands[-1][1:])
            print(0, file=shell.stdin, flush=True)
    assert shell.returncode == 0
    return commands


@pytest.mark.parametrize("profile", ["paper", "small"])
@every_recipe
def test_every_command_of_a_recipe_parses(recipe, profile):
    commands = dry_run(recipe, "--use_cpu", PROFILE=profile, SEEDS="1", LANGUAGES="eng")
    assert commands and f"{recipe.parent.name}/{recipe.name}`" in (ROOT / "recipes/README.md").read_text()
    for command in commands:
        place = next(place for place, word in enumerate(command) if word.endswith(".py"))
        script = script_of(command[place])
        if hasattr(script, "read_flags") or hasattr(script, "parse_arguments"):
            parse_only(script, command[place + 1 :])


@pytest.mark.parametrize(("given", "read"), [("mine", "mine"), ("", "out/smoke/data")])
def test_smoke_reads_the_shipped_samples_only_without_a_data_folder(given, read):
    *_, run, _ = dry_run(ROOT / "recipes/crobi/mrpc.sh", PROFILE="smoke", OUT="out", DATA_DIR=given)
    assert run[run.index("--data_dir") + 1] == read


def test_the_paper_s_ensemble_has_fifteen_runs_and_flags_reach_each():
    *runs, report = dry_run(ROOT / "recipes/crobi/mrpc_ensemble.sh", "--run_name", "a b; $c")
    after = [run[run.index("--intermediate_tasks") + 1] if "--intermediate_tasks" in run else None for run in runs]
    assert [after.count(task) for task in (None, "mnli", "paws")] == [5, 5, 5]
    assert all(run[-2:] == ["--run_name", "a b; $c"] and "accelerate.commands.launch" in run for run in runs)
    assert all(run[run.index("--output_dir") + 1] in report for run in runs)


@pytest.mark.parametrize("recipe", ["simcse", "supervised_simcse"])
def test_simcse_is_scored_at_the_length_that_it_was_trained_on(recipe):
    training, scoring, *_ = dry_run(ROOT / f"recipes/str/{recipe}.sh", LANGUAGES="ary")
    assert [run[run.index("--max_seq_length") + 1] for run in (training, scoring)] == ["32", "32"]


def test_a_slurm_array_task_runs_its_own_seed_and_no_report():
    command = ("bash", ROOT / "recipes/slurm_array.sbatch", ROOT / "recipes/crobi/ablation.sh")
    assert [run[run.index("--seed") + 1] for run in dry_run(*command, SLURM_ARRAY_TASK_ID="4")] == ["4"] * 3


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("smoke") / "with a space"


# These make the runs of other recipes again, with other sizes, seeds or tasks.
VARIATIONS = ("errors", "significance", "paws_systems", "smart", "few_pairs", "tables", "full", "track_c", "few_scores")


def smoke_case(recipe):
    """Benchmarks start many processes, each of which imports torch."""
    is_benchmark = recipe.parent.name in ("speed", "serve") or recipe.stem in ("grid", "against_setfit", "large_sheet")
    is_variation = recipe.stem in VARIATIONS or recipe.match("weighted/ablation.sh")
    marks = [pytest.mark.exhaustive] if is_benchmark or is_variation else []
    return pytest.param(recipe, id=f"{recipe.parent.name}/{recipe.name}", marks=marks)


@pytest.mark.slow
@pytest.mark.parametrize("recipe", list(map(smoke_case, RECIPES)))
def test_every_recipe_runs_on_tiny_models(recipe, out):
    seeds = "1 2" if recipe.stem in ("ablation", "qqp", "track_a") else "1"
    tasks = {"few_labels": "sst2", "few_pairs": "mnli", "preset": "sst2"}.get(recipe.stem, "")
    last = smoke(recipe, out, SEEDS=seeds, TASKS=tasks, KILLS="2")[-1]
    if recipe.parent.name in ("fewshot", "duplicates"):
        assert "hardware" in read_json(next(word for word in last if word.endswith(".json")))
        return
    if recipe.stem == "grid":
        assert len(read_json(Path(last[-1]) / "sweep.json")["scores"]) == 2
        return
    if recipe.parent.name == "speed" and recipe.stem != "distillation":
        races = {
            "training": ["cross", "crobi", "weighted"],
            "prediction": ["predict-mrpc"],
            "export": ["export"],
            "embedding": ["embed"],
            "student": ["student"],
        }
        if recipe.stem == "jobs":
            assert read_json(out / "jobs.json")["jobs"]["predict"]["40"].keys() == {"command", "Python", "HTTP", "peer"}
            return
        if recipe.stem == "export":
            assert len(read_json(last[-1])["seconds"]) == 3
        for name in races[recipe.stem]:
            contenders = read_json(next(out.glob(f"{name}-*.json")))["contenders"]
            assert len(contenders) == len(race.RACES[name.partition("-")[0]]) and all(
                one["ratio"] > 0 for one in contenders.values()
            )
        return
    if recipe.stem == "feature_correlation":
        assert len((Path(last[-1]) / "feature_correlation.csv").read_text().splitlines()) == 1 + 42 + 1
        return
    if recipe.stem == "kills":
        assert [trial["identical"] for trial in read_json(last[-1])] == [True] * 2
        return
    if recipe.stem == "http_speed":
        assert read_json(last[-1])["clients"]["32"]["pairlab serve on the ONNX export"]["least_cosine"] > 0.999
        return
    if recipe.stem == "index_speed":
        assert read_json(last[-1])["checkouts"]["this checkout"]["query_after_add"] > 0
        return
    if recipe.stem == "http_soak":
        assert read_json(last[-1])["failed_requests"] == 0
        return
    if recipe.parent.name in ("serve", "faults"):
        assert any(name in Path(last[-1]).read_text() for name in ("peak_memory_gb", "top_ten", "onnx_accuracy"))
        return
    folder = Path(last[last.index("--output_dir") + 1])
    if recipe.stem == "paper_size":
        assert read_json(folder / "all_results.json")["train_steps"] == 3
        return
    if recipe.stem == "few_scores":
        assert {"cv_spearman", "cv_member_spearman_terms"} <= read_json(folder / "all_results.json").keys()
        return
    if recipe.stem == "counting":
        assert read_json(folder / "all_results.json")["counted_sentences"] > 1000
        return
    reported = {
        run["folder"]
        for task in read_json(folder / "report.json")["tasks"]
        for one in task["systems"]
        for run in one["runs"]
    }
    assert set() < set(last[1 : last.index("--output_dir")]) <= reported
    assert not list(out.rglob("checkpoint-*")) and not list(out.glob("*/stages/*/*.safetensors"))
    if recipe.stem == "qqp":
        assert len((folder / "ensembles/qqp-crobi/QQP.tsv").read_text().splitlines()) == 1 + 12
    if recipe.stem == "track_a":
        assert len(list(folder.glob("ensembles/*/pred_*_a.csv"))) == 9


def test_a_result_file_names_local_encoders_without_their_paths(trained):
    folder = trained("stack")
    given = Path(read_json(folder / "run.json")["arguments"]["bi_model_name_or_path"])
    assert given.is_absolute() and record_result.summarise(folder)["settings"]["bi_model_name_or_path"] == given.name


def test_a_recorded_mrpc_run_keeps_its_probabilities_and_no_text(tmp_path):
    smoke(ROOT / "recipes/crobi/ablation.sh", tmp_path, SEEDS="1", SYSTEMS="cross", RECORD=str(tmp_path / "kept"))
    kept = [row for row in table(tmp_path / "kept/mrpc-cross-seed1.csv") if row["split"] == "test"]
    records = read_predictions(tmp_path / "mrpc-cross-seed1", "test")
    assert list(kept[0]) == ["split", "id", "label", "probability"]
    expected = {record["id"]: record["probabilities"]["equivalent"] for record in records}
    assert {row["id"]: float(row["probability"]) for row in kept} == pytest.approx(expected, abs=1e-6)


def test_a_relaunch_skips_finished_runs_and_resumes_the_broken_one(tmp_path, monkeypatch, caplog):
    recipe, step = ROOT / "recipes/crobi/ablation.sh", PairlabTrainer.training_step

    def failing(trainer, *args, **kwargs):
        if trainer.args.output_dir.endswith("crobi-seed1") and trainer.state.global_step == 1:
            raise RuntimeError("the machine went down")
        return step(trainer, *args, **kwargs)

    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="went down"):
        patch.setattr(PairlabTrainer, "training_step", failing)
        smoke(recipe, tmp_path, "--save_steps", "1", SEEDS="1")
    finished = tmp_path / "mrpc-cross-seed1" / "model.safetensors"
    written = finished.stat().st_mtime_ns
    smoke(recipe, tmp_path, "--save_steps", "1", SEEDS="1")
    assert finished.stat().st_mtime_ns == written and (tmp_path / "mrpc-bi-seed1" / "all_results.json").is_file()
    assert f"Resuming from {tmp_path / 'mrpc-crobi-seed1' / 'checkpoint-1'}" in caplog.text
    with pytest.raises(ValueError, match="holds a different run: --learning_rate was"):
        smoke(recipe, tmp_path, "--learning_rate", "0.5", SEEDS="1")


@pytest.mark.parametrize(("name", "kind"), [("ddp", "MULTI_GPU"), ("multi_node", "MULTI_GPU"), ("fsdp", "FSDP")])
def test_accelerate_reads_its_configs(name, kind):
    assert load_config_from_file(str(ROOT / f"recipes/accelerate/{name}.yaml")).distributed_type == kind


@pytest.mark.exhaustive
def test_the_benchmark_runs_on_random_weights_and_pairs(tmp_path, monkeypatch):
    monkeypatch.setattr(stand_ins, "SHAPES", dict.fromkeys(stand_ins.SHAPES, (1, 64, 5000)))
    for command in dry_run(ROOT / "recipes/speed/training.sh", RANDOM_WEIGHTS="1", OUT=str(tmp_path), DATA_DIR="")[
        :3:2
    ]:
        script_of(command[1]).main(command[2:] + ["--rows", "32", "--rounds", "1"] * ("crobi" in command))
    found = read_json(tmp_path / "crobi-random-large.json")
    assert (found["models"], found["rows"]) == (["random-large", "random-base"], 32)


def test_a_ratio_is_taken_within_each_round():
    times = {"peer": (10, 40, 30), "ours": (5, 10, 30)}
    rounds = {name: [{"seconds": one, "peak_memory_gb": 1} for one in own] for name, own in times.items()}
    ours = race.summarise(rounds, rows=100, least_seconds=8)["ours"]
    assert (ours["ratio"], ours["rows_per_second"], ours["matmul_share"]) == (2, 10, 0.8)
