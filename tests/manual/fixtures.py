"""The files and servers that each page's examples assume, besides a copy of `catalogs/`."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import tables

import sourcebook as sb
from images import encode, save, scene, shard, tar_bytes
from labelled_peers import weather

BUCKET = Path("www/lab")
"""The folder that the test's server offers as the bucket `lab`."""


def training_run(path="run.h5"):
    rows = np.zeros(20, [("epoch", "i8"), ("loss", "f4"), ("val_loss", "f4")])
    rows["epoch"] = np.arange(20)
    rows["loss"] = 1 / (1 + rows["epoch"])
    rows["val_loss"] = 2 * rows["loss"]
    with tables.open_file(path, "w") as file:
        file.create_table("/", "train", rows)
        file.create_array("/model", "weights", np.ones((2, 3)), createparents=True)


def training_runs():
    training_run()
    Path("runs").mkdir()
    for name, pace in {"fast": 2, "slow": 1}.items():
        rows = np.rec.fromarrays([range(20), 1 / (1 + pace * np.arange(20))], names="epoch,loss")
        with tables.open_file(f"runs/{name}.h5", "w") as file:
            file.create_table("/", "train", rows)
            file.create_table("/", "val", rows[::5].copy())


def robot_episodes():
    with h5py.File("robot.h5", "w") as file:
        for number in range(3):
            episode = file.create_group(f"demo_{number}")
            episode.update(step=np.arange(5), reward=np.arange(5) / 4, actions=np.zeros((5, 7)))
            episode.update({"seed": number, "obs/joint": np.zeros((5, 6))})


def hdf5_files():
    training_run()
    robot_episodes()


def class_tars():
    """The content of one tar for each of two classes, by file name."""
    members = {f"{number}.jpg": encode(scene(40, 30, number)) for number in range(4)}
    return {f"{name}.tar": tar_bytes(members) for name in ["cat", "dog"]}


def training_images(folder="train"):
    for name, content in class_tars().items():
        save(Path(folder, name), content)


def images_and_masks():
    training_images()
    fields = {"jpg": encode(scene(40, 30)), "txt": b"a scene", "json": b"{}", "cls": b"0"}
    fields["mask.png"] = encode(scene(40, 30).quantize(4), "PNG")
    save("scenes/00.tar", {f"{n}.{name}": it for n in range(3) for name, it in fields.items()})


def training_arrays():
    Path("tokens").mkdir()
    for number in range(2):
        np.save(f"tokens/{number}.npy", np.zeros((300, 16), "i4"))
    with h5py.File("digits.h5", "w") as file:
        file["train/images"] = np.zeros((1000, 8, 8), "u1")
        file["train/labels"] = np.arange(1000) % 10


def image_archives():
    training_images()
    training_images(BUCKET / "train")
    save("imagenet/ILSVRC2012_img_train.tar", class_tars())
    Path("synsets.txt").write_text("cat\ndog\n")
    for number in range(16):
        save(BUCKET / f"shards/train-{number:06}.tar", shard([0, 1]))
    sb.open(BUCKET / "shards").write_index("shards.index")


def image_folder():
    for path in ["cat/0.jpg", "cat/1.jpg", "dog/0.jpg", "dog/1.jpg"]:
        save(Path("pets", path), encode(scene(40, 30)))


def nested_catalogs():
    shutil.copytree("catalogs/data/scans", "scans")
    shutil.copytree("catalogs", "old")
    Path("old/demo.yaml").rename("old/catalog.yaml")


def data_folder():
    shutil.copytree("catalogs/data", "data")


def water_levels():
    save("levels/harbour_2024.csv", b"time,gauge,level\n2024-03-01 12:00,007,1.5\n")
    # The float comes after the sample from which the types are inferred.
    save("levels.csv", b"a,b\n" + b"1,2\n" * 300_000 + b"1,2.5\n")


def remote_data():
    shutil.copytree("catalogs/data/scans", BUCKET / "scans")
    training_run(BUCKET / "run.h5")
    shutil.copy("catalogs/demo.yaml", BUCKET / "catalog.yaml")
    shutil.copy("catalogs/demo.yaml", "www/catalog.yaml")


def uploaded_lab():
    """The folder that the tutorial makes is also the bucket."""
    BUCKET.symlink_to(Path("lab").resolve())


def daily_files():
    Path("days").mkdir()
    for day in range(4):
        weather(day).to_netcdf(f"days/2020-01-0{day + 1}.nc")


FILES = {
    "docs/catalogs.md": nested_catalogs,
    "docs/drivers/csv.md": water_levels,
    "docs/drivers/hdf5.md": hdf5_files,
    "docs/drivers/image_folder.md": image_folder,
    "docs/drivers/tar_images.md": image_archives,
    "docs/hdf5-groups.md": robot_episodes,
    "docs/batches.md": training_arrays,
    "docs/images.md": images_and_masks,
    "docs/plot.md": training_runs,
    "docs/remote.md": remote_data,
    "docs/tutorial.md": uploaded_lab,
    "docs/where.md": training_run,
    "docs/writing-catalogs.md": data_folder,
    "docs/xarray.md": daily_files,
}
