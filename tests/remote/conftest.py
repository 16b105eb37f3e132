import shutil

import numpy as np
import pandas as pd
import pytest

from support import DEMO


@pytest.fixture
def demo_files():
    """Writes a file for every driver into a folder."""

    def write(folder):
        shutil.copytree(DEMO.parent / "data", folder, dirs_exist_ok=True)
        np.savez_compressed(folder / "packed.npz", x=np.arange(600).reshape(30, 20))
        frame = pd.DataFrame({"n": range(50), "text": "row"})
        frame.to_csv(folder / "t.csv", index=False)
        frame.to_csv(folder / "t.csv.gz", index=False)
        frame.to_parquet(folder / "t.parquet", row_group_size=20)

    return write
