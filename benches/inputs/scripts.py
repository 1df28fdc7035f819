"""Thai and Chinese names, put together from common parts."""

from collections.abc import Callable
from pathlib import Path
from random import Random

import numpy as np
import polars as pl

from .draws import pick, pick_by_rank
from .people import typo, write_lists

Names = Callable[[np.random.Generator, int], pl.Series]

THAI_SYLLABLES = """
    สม ชัย ศรี พร วงศ์ สุข รัตน์ ทอง แก้ว บุญ วัฒน์ ศักดิ์ พงษ์ จันทร์ มณี กุล ประ สิทธิ์ เจริญ ชาย วิ สุ ณัฐ ธน กิตติ อนันต์ คำ ดี แสง ทิพย์
    พัฒน์ นภา วรรณ เพชร ชล ภูมิ อำ นาจ ไพ ศาล เกียรติ รุ่ง เรือง มงคล สวัสดิ์ พิมพ์ ใจ น้ำ ฟ้า ดาว นันท์ ลักษณ์ เดช ฤทธิ์ ปัญญา สกุล โชค อุดม
""".split()  # noqa: SIM905
CHINESE_SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁任沈"
    "姚卢姜崔钟谭陆汪范金石廖贾夏韦付方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严覃武戴莫孔向汤"
)
# Those of the commonest given names, and then a spread of the rest.
CHINESE_CHARACTERS = [
    *"伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀英霞平刚桂华玉兰建国文志红梅海燕春晓东云飞婷雪慧宇浩欣怡子涵博俊佳",
    *map(chr, range(0x4E00, 0x9FA5, 14)),
]


def thai(random: np.random.Generator, rows: int) -> pl.Series:
    first, second, third, fourth, fifth = (pick_by_rank(random, THAI_SYLLABLES, rows) for _ in range(5))
    return first + second + " " + third + fourth + fifth


def chinese(random: np.random.Generator, rows: int) -> pl.Series:
    """One in seven has two characters, and the others three."""
    first, second = (pick_by_rank(random, CHINESE_CHARACTERS, rows) for _ in range(2))
    second = second.scatter(np.flatnonzero(random.random(rows) < 1 / 7), "")
    return pick_by_rank(random, list(CHINESE_SURNAMES), rows) + first + second


def untidy(names: Names, rows: int, seed: int) -> pl.DataFrame:
    """With plain, ideographic and zero-width spaces around them, and some full-width letters."""
    random = np.random.default_rng(seed)
    before = pick(random, ["", "", "", " ", "\u3000", "\u200b"], rows)
    after = pick(random, ["", "", "", "  ", "\u200b", "\u3000\uff36\uff29\uff30"], rows)
    return pl.DataFrame({"id": np.arange(rows), "name": before + names(random, rows) + after})


def write_names(names: Names, folder: Path, rows: int, seed: int) -> None:
    drawn = names(np.random.default_rng(seed), 2 * rows).to_list()
    alphabet = "".join(sorted({letter for name in drawn for letter in name if letter.isalpha()}))
    random = Random(seed)

    def mistyped(name: str) -> str:
        return typo(random, name, alphabet) if random.random() < 0.7 else name

    write_lists(folder, rows, random, drawn.pop, mistyped)
