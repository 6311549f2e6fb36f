"""What each page takes for granted. A page that is not listed is followed in a folder that has only `grid.yaml`."""

import gzip
import shutil

import pytest

from tests.manual.pages import ROOT, Paste
from tests.manual.reader import Setting
from tests.servers import free_port

DEMO = "sweep run grid.yaml"


def last_key(sweep):
    return lambda reader: reader.cli.export(sweep)[-1]["key"]


def without_the_demo(reader):
    (reader.cli.folder / "grid.yaml").unlink()


def with_chromium(reader):
    if not shutil.which("chromium"):
        pytest.skip("no chromium on PATH")


def with_slurm(reader):
    reader.fixture("slurm")


def a_scheduler(reader):
    dask = reader.fixture("dask")
    dask.add_worker()
    return dask.address


def in_a_clone(reader):
    for name in ("sweep", "agents", "search_spaces", "tests/strategies", "tests/analysis"):
        shutil.copytree(ROOT / name, reader.cli.folder / name, symlinks=True)  # with their compiled kernels
    shutil.copy(ROOT / "pyproject.toml", reader.cli.folder)
    reader.cli.env["PYTHONPATH"] = str(reader.cli.folder)


def with_a_table_of_methods(reader):
    with_chromium(reader)
    rows = [f"{algo},{lr},A,{seed},{seed + lr}" for algo in "ab" for lr in (1, 2) for seed in range(10)]
    reader.cli.write("runs.csv", "\n".join(["algo,lr,env,seed,score", *rows]))


def with_packed_curves(reader):
    rows = [f"{run},{seed},{step},{run * step},{run}" for run in (1, 2) for seed in (0, 1) for step in (10, 20)]
    with gzip.open(reader.cli.folder / "curves.csv.gz", "wt") as file:
        file.write("\n".join(["run_id,seed,budget,performance,hp_config.lr", *rows]))


SECOND_LOOK = "from sweep.strategies.second_look import SecondLook\n"
AWR_CONFIG = "from sweep.agents.configs.on_policy import AWRConfig\n"
RECIPES = [
    Paste('"second look"', "tests/strategies/test_contract.py", "STRATEGIES = ", SECOND_LOOK),
    Paste('"second look"', "tests/strategies/test_contract.py", '"grid":'),
    Paste("second_look: Switch", "search_spaces/structure.py", 'function: Text | None = key("Your training'),
    Paste("if setup is None and", "sweep/planning/groups.py", "if setup is None:", SECOND_LOOK + "{}"),
    Paste("class AWRConfig", "agents/configs/on_policy.py"),
    Paste(
        '"awr": AWR',
        "agents/algorithms/building.py",
        None,
        "from sweep.agents.algorithms.awr import AWR\nOURS |= {{{}}}",
    ),
    Paste('AgentSpec("awr"', "agents/catalog.py", "AGENTS: ", AWR_CONFIG),
    Paste('AgentSpec("awr"', "agents/catalog.py", 'AgentSpec("random"', "{},"),
    Paste(
        '"it has no kernels',
        "agents/fused/support.py",
        "if not isinstance(config, NetworkConfig)",
        AWR_CONFIG + "if isinstance(config, AWRConfig):\n    return {}",
    ),
    Paste('"awr": ("CartPole', "agents/starter.py", '"td3":', "{},"),
]

SETTINGS = {
    "README.md": Setting(prepare=without_the_demo, signs=["Trained 8 runs."]),
    "results/ddpg-study/README.md": Setting(
        needs=["kaleido"], prepare=with_chromium, after=["ls figures"], signs=["seeds.png"]
    ),
    "docs/agents.md": Setting(before=[DEMO, "sweep record pendulum --output shown.npz"], signs=["Trained 16 runs."]),
    "docs/architecture.md": Setting(
        prepare=in_a_clone,
        pastes=RECIPES,
        after=["pytest --quiet tests/strategies/test_contract.py -k second"],
        seeds=5,
        steps=2500,
        stand_ins={"steps=1000": "steps=120", "steps=5000": "steps=2100"},
        signs=["Trained 12 runs.", "Trained 2 runs.", " passed"],
    ),
    "docs/clusters.md": Setting(
        prepare=with_slurm,
        before=[f"{DEMO} --results laptop --set params.gamma=0.9"],
        stand_ins={
            "tcp://head:8786": a_scheduler,
            "postgresql://me@db.example.org/sweeps": lambda reader: reader.fixture("postgres").new_database(),
            "/mnt/laptop/results": "laptop",
        },
        signs=["Trained 8 runs.", "Trained 8 runs.", "Trained 49 runs."],
    ),
    "docs/compare.md": Setting(
        needs=["kaleido"],
        prepare=with_a_table_of_methods,
        after=["ls paper/table.tex paper/curves.tex"],  # which the LaTeX example reads
        stand_ins={"seeds=10": "seeds=2", "compare methods.yaml": "compare methods.yaml --seeds 2"},
        steps=40,
        signs=["can't be told", "no verdict"],
    ),
    "docs/dashboard.md": Setting(needs=["tensorboard"], before=[DEMO], stand_ins={"DIR": "results"}),
    "docs/environments.md": Setting(needs=["Box2D", "ale_py", "cv2"], steps=420),
    "docs/importing.md": Setting(
        needs=["hydra"],
        prepare=with_packed_curves,
        pastes=[Paste('print(f"score=', "train.py", "return score")],
        after=["sweep run from-hydra.yaml"],
        signs=["Trained 2 runs."],
    ),
    "docs/lengthening.md": Setting(signs=["Trained 8 runs.", "Trained 3 runs."]),
    "docs/policies.md": Setting(
        needs=["imageio_ffmpeg"],
        before=[DEMO],
        stand_ins={"KEY": last_key("pendulum")},
        steps=40,
        signs=["reproduces exactly", "Trained 4 runs."],
    ),
    "docs/published-benchmarks.md": Setting(needs=["Box2D", "mujoco"], steps=200),
    "docs/python.md": Setting(signs=["{'x': 2}"]),
    "docs/report.md": Setting(before=[DEMO]),
    "docs/running.md": Setting(
        before=["sweep run broken.yaml  # exits with 1"], stand_ins={"9f2c41d0": last_key("broken")}
    ),
    "docs/tutorial.md": Setting(
        after=["cat table.tex", "sweep plan best.yaml", "grep --count --with-filename , runs.csv"],
        seeds=5,
        signs=[
            *["Trained 10 runs."] * 3,
            *("Trained 5 runs.", "Trained 20 runs.", "SAC & 6 runs & 10 &", "5 done", "runs.csv:31"),
        ],
    ),
    "docs/your-agent.md": Setting(
        after=["sweep evaluate KEY --episodes 1 --json"],
        stand_ins={"KEY": last_key("huber")},
        signs=["Trained 3 runs.", "Trained 3 runs.", '"agent": "huber.py:HuberTD3"'],
    ),
    "docs/your-code.md": Setting(needs=["tensorboard", "tyro"], signs=["learning_rate=0.1 wins"]),
    "docs/guides/compare-with-a-baseline.md": Setting(signs=["SARSA is better"]),
    "docs/guides/run-on-a-cluster.md": Setting(
        prepare=with_slurm,
        stand_ins={"8786": lambda reader: str(free_port()), ":8787": ":0"},
        seeds=20,
        signs=["learning_rate=0.5", "Trained 34 runs."],
    ),
    "docs/guides/sweep-my-script.md": Setting(signs=["lr=0.5 wins"]),
    "docs/guides/tune-an-agent.md": Setting(stand_ins={"Trained 34 runs.": ""}, signs=["fresh seeds"]),
    "docs/guides/watch-and-debug.md": Setting(signs=["ZeroDivisionError"]),
    "docs/guides/write-an-agent.md": Setting(seeds=3, signs=["CautiousDQN"]),
}


def setting_of(page):
    return SETTINGS.get(page.relative_to(ROOT).as_posix(), Setting())
