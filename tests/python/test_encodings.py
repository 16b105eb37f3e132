"""CSV and HDF5 know the same names of encodings, and decode as Python does."""

from pathlib import Path

import h5py
import numpy as np
import pytest

import sourcebook as sb

WORDS = {
    "utf8": "é日😀",
    "UTF_8": "é日😀",
    "ascii": "plain",
    "latin": "é\x80",
    "Latin_1": "é\x80",
    "ISO-8859-1": "é\x80",
    "iso8859_15": "é€",
    "cp1252": "é€",
    "windows-1251": "Жук",
    "koi8_r": "Жук",
    "mac_roman": "é€",
    "shift_jis": "日本",
    "cp932": "日本",
    "euc_jp": "日本",
    "gbk": "中文",
    "cp949": "한글",
    "uhc": "한글",
    "euckr": "한글",
    "sjis": "日本",
    "cp936": "中文",
    "cp950": "中文",
    "cp874": "ไทย",
    "cp850": "éø",
    "1250": "żó",
    "latin9": "é€",
    "mac_cyrillic": "Жук",
    "cp65001": "é日😀",
}


@pytest.mark.parametrize(("encoding", "word"), WORDS.items())
def test_both_drivers_decode_as_python_does(encoding, word):
    stored = word.encode(encoding)
    Path("a.csv").write_bytes(b"word\n" + stored)
    with h5py.File("a.h5", "w") as file:
        file["rows"] = np.array([(stored,)], dtype=[("word", "S16")])
    assert list(sb.open("a.csv", encoding=encoding).read()["word"]) == [word]
    assert list(sb.open("a.h5", key="rows", encoding=encoding).read()["word"]) == [word]
