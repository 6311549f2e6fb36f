"""Other tools' files, imported and then run through the real command line."""

import json

import pytest

ARGV = """
    import json, sys
    with open("calls.jsonl", "a") as file:
        file.write(json.dumps(sys.argv[1:]) + "\\n")
    print("score=1", "Eval num_timesteps=10, episode_reward=-5.50 +/- 1.00")
"""

WANDB_SWEEP = """
    program: train.py
    method: grid
    project: mine
    metric: {name: eval/score, goal: maximize}
    parameters:
      lr: {values: [1e-5, 0.1]}
      opt: {parameters: {nesterov: {value: true}}}
      task: {value: maze}
      train_seed: {value: 3}
"""


def calls(folder):
    return sorted(map(json.loads, (folder / "calls.jsonl").read_text().splitlines()))


def test_a_wandb_sweep_gives_the_script_the_agents_arguments(cli):
    cli.write("old/train.py", ARGV)
    cli.write("old/w.yaml", WANDB_SWEEP)
    assert "sweep import old/w.yaml" in cli("run", "old/w.yaml", code=2).output
    done = cli("import", "old/w.yaml", "--env-param", "task", "--output", "new/s.yaml")
    assert 'project ("mine") is left out' in done.stderr
    assert '# - project ("mine") is left out' in (cli.folder / "new/s.yaml").read_text()
    cli("run", "new/s.yaml", "--set", "score={from: stdout, pattern: 'score=(?P<value>\\S+)'}")
    assert list(map(sorted, calls(cli.folder / "old"))) == [
        [f"--lr={lr}", "--opt={'nesterov': True}", "--task=maze", "--train_seed=3"] for lr in ("0.1", "1e-05")
    ]


@pytest.mark.slow
def test_a_script_that_speaks_only_to_wandb(cli):
    pytest.importorskip("wandb")
    script = """
        import wandb
        wandb.init(config={"lr": 9.0})
        assert (wandb.config.task, wandb.config.opt) == ("maze", {"nesterov": True})
        wandb.log({"eval/score": 0})
        wandb.log({"eval/score": wandb.config.lr + wandb.config.train_seed})
    """
    cli.write("train.py", script)
    cli.write("w.yaml", WANDB_SWEEP)
    cli.write("s.yaml", cli("import", "w.yaml").stdout)
    cli("run", "s.yaml")
    assert [run["score"] for run in cli.export("s")] == pytest.approx([3.00001, 3.1], abs=1e-9)
    assert not (cli.folder / "wandb").exists()


def test_a_hydra_sweep_gives_the_real_hydra_its_overrides(cli):
    pytest.importorskip("hydra")
    script = """
        import json, hydra, omegaconf

        @hydra.main(version_base=None, config_path="conf", config_name="config")
        def main(config):
            with open("calls.jsonl", "a") as file:
                file.write(json.dumps([config.note, omegaconf.OmegaConf.to_container(config)]) + "\\n")
            print(f"score={config.algo.lr}")

        main()
    """
    config = """
        defaults: [_self_, {algo: ppo}]
        note: x
        clip: 1
        hydra:
          mode: MULTIRUN
          sweeper:
            params:
              algo: sac
              algo.lr: 1e-5
              +seed: 7
              +layers: "[64,64]"
              clip: "null"
              note: "'a, b','4'"
    """
    cli.write("é dir/app.py", script)
    cli.write("é dir/conf/config.yaml", config)
    for name in ("ppo", "sac"):
        cli.write(f"é dir/conf/algo/{name}.yaml", f"name: {name}\nlr: 1")
    folder = cli.folder / "é dir"
    cli("import", "conf/config.yaml", "--output", "s.yaml", cwd=folder)
    cli("run", "s.yaml", cwd=folder)
    expected = {"clip": None, "algo": {"name": "sac", "lr": 1e-5}, "layers": [64, 64], "seed": 7}
    assert calls(folder) == [[note, {"note": note, **expected}] for note in ("4", "a, b")]
    assert not (folder / "outputs").exists()


ZOO = """
    CartPole-v1:
      n_timesteps: !!float 1e5
      policy: MlpPolicy
      learning_rate: lin_1e-3
      n_steps: 64
      policy_kwargs: "dict(net_arch=[8])"
"""


@pytest.mark.slow
def test_a_zoo_file_gives_the_zoos_script_its_arguments(cli):
    cli.write("train.py", ARGV)
    cli.write("ppo.yml", ZOO)
    cli("import", "ppo.yml", "--command", "python train.py", "--output", "s.yaml")
    cli("run", "s.yaml", "--set", "seeds=[4]")
    (run,) = cli.export("s", "--curves")
    assert run["curve"] == [[10, -5.5]]
    assert calls(cli.folder) == [
        [
            *("--algo", "ppo", "--env", "CartPole-v1", "--seed", "4", "--n-timesteps", "100000"),
            *("--eval-freq", "10000"),
            *("--log-folder", str(cli.results / run["dir"]), "--conf-file", str(cli.folder / "ppo.yml")),
            *("--hyperparams", "policy:'MlpPolicy'", "learning_rate:'lin_1e-3'", "n_steps:64"),
            "policy_kwargs:'dict(net_arch=[8])'",
        ]
    ]


@pytest.mark.slow
def test_a_zoo_file_trains_a_built_in_agent(cli):
    cli.write("tuned.yml", ZOO)
    cli("import", "tuned.yml", "--agent", "PPO", "--env", "CartPole-v1", "--steps", "2e2", "--output", "s.yaml")
    cli("run", "s.yaml", "--set", "seeds=1", "--set", "resources.engine=torch")
    (run,) = cli.export("s")
    assert (run["state"], run["steps"]) == ("done", 200)
    assert (run["params"]["net_arch"], run["params"]["lr_schedule"]) == ([8], "linear")


@pytest.mark.slow
def test_a_table_runs_and_its_export_is_imported_with_the_same_scores(cli):
    script = """
        import argparse
        parser = argparse.ArgumentParser()
        for name in ("--lr", "--seed"):
            parser.add_argument(name, type=float)
        parser.add_argument("--text")
        args = parser.parse_args()
        assert args.text == "=a b"
        print("score=0\\nscore=" + ("nan" if (args.lr, args.seed) == (0.5, 1) else str(args.lr + args.seed)))
    """
    cli.write("t.py", script)
    (cli.folder / "t.csv").write_bytes("\ufeffMy study\r\n\r\nlr;text;seeds\r\n0,5;=a b;2\r\n0,25;=a b;2\r\n".encode())
    cli("import", "t.csv", "--command", "python t.py --seed={seed} {args}", "--output", "s.yaml")
    cli("run", "s.yaml")
    cli("export", "s", "--min-seeds", "3", "--format", "csv", "--curves", "--output", "runs.csv")

    done = cli("import", "--runs", "runs.csv", "--results", "elsewhere")
    assert "pending have no result, and are left out: 2" in done.stderr
    runs = cli.export("runs", "--curves", "--results", "elsewhere")
    assert sorted((run["params"]["lr"], run["seed"], run["state"], run["score"], run["curve"]) for run in runs) == [
        (0.25, 0, "done", 0.25, [[1, 0], [2, 0.25]]),
        (0.25, 1, "done", 1.25, [[1, 0], [2, 1.25]]),
        (0.5, 0, "done", 0.5, [[1, 0], [2, 0.5]]),
        (0.5, 1, "diverged", None, [[1, 0], [2, None]]),
    ]
    assert {run["params"]["text"] for run in runs} == {"=a b"}


@pytest.mark.slow
def test_an_export_keeps_its_groups_and_labels_and_more_runs_can_be_added(cli):
    rows = ['k1,"[""z"", ""a""]",c1,low,t,,0,10,done,1,0.1', 'k2,"[""a""]",c2,high,t,,0,10,done,2,0.2']
    cli.write("e.csv", "\n".join(["key,groups,config,label,trainer,env,seed,steps,state,score,params.lr", *rows]))
    cli.write("more.csv", "config,seed,score\nnew,0,3")
    cli("import", "--runs", "e.csv")
    assert "it has 3" in cli("import", "--runs", "more.csv", "--name", "e").stderr
    assert sorted((run["label"], run["groups"], run["steps"]) for run in cli.export("e")) == [
        ("high", ["a"], 10),
        ("low", ["z", "a"], 10),
        ("new", ["z"], None),
    ]
    assert sorted(run["label"] for run in cli.export("e", "--group", "a")) == ["high", "low"]


def test_results_from_elsewhere_get_the_report_and_the_studies(cli):
    import optuna

    rows = [f"{id},{t},{id * 10 + seed / t},{id / 10},{seed}" for id in (1, 2) for seed in range(5) for t in (1, 2)]
    cli.write("x.csv", "run_id,budget,performance,hp_config.lr,seed\n" + "\n".join(rows))
    columns = ["--config-column", "run_id", "--score-column", "performance", "--step-column", "budget"]
    done = cli("import", "--runs", "x.csv", "--name", "theirs", *columns, "--set", "score.direction=minimize")
    assert (cli.folder / done.stdout.rpartition("Report: ")[2].strip()).stat().st_size > 0

    (group,) = cli.json("report", "theirs")["groups"]
    assert [(config["params"]["run_id"], config["mean"]) for config in group["configs"]] == [(1, 11), (2, 21)]
    assert group["winner"] == group["configs"][0]["config"]
    study = optuna.load_study(study_name="theirs/main", storage=f"sqlite:///{cli.results}/sweep.db")
    assert (study.best_value, study.best_params["lr"]) == (11, 0.1)


def test_refusals_have_no_traceback_and_write_nothing(cli):
    source = cli.write("w.yaml", WANDB_SWEEP)
    cli.write("other.yaml", "a: 1")
    for args, said in (
        (["w.yaml", "--output", "w.yaml"], "overwrite"),
        (["missing.csv"], "missing.csv: This can't be read"),
        (["other.yaml", "--output", "s.yaml"], "has none of"),
        (["w.yaml", "--score-column", "x"], "Add --runs"),
    ):
        output = cli("import", *args, code=2).output
        assert said in output
        assert "Traceback" not in output
    assert sorted(path.name for path in cli.folder.iterdir()) == ["other.yaml", "w.yaml"]
    assert source.read_text().startswith("program")
