import os
import shutil

from sweep.execution.cluster import parcels


def test_a_runs_folder_travels_with_its_links_modes_times_and_empty_folders(tmp_path):
    there, here = tmp_path / "there/runs/key", tmp_path / "here/runs/key"
    odd = os.fsdecode(b"step-\xff")
    (there / odd).mkdir(parents=True)
    (there / "empty").mkdir()
    (there / odd / "weights").write_text("7")
    (there / odd / "weights").chmod(0o750)
    os.utime(there / odd / "weights", (1000, 1000))
    (there / "last").symlink_to(there / odd)
    packed = parcels.pack_run(tmp_path / "there", [there])
    shutil.rmtree(there)

    parcels.unpack_run(tmp_path / "here", packed)
    weights = here / "last/weights"
    assert (weights.read_text(), weights.stat().st_mode & 0o777, weights.stat().st_mtime) == ("7", 0o750, 1000)
    assert (here / "empty").is_dir()
