"""Tokenization of one long text.

This times `Corpus([text])` on 50 MB. The factor is relative to 5 MB, so 10x is linear.
"""

import re
from collections.abc import Iterator

from sktext import Corpus

from ..datasets import read_lines
from ..harness import Metric, Row, measure_call, scale_size

SENTENCES = {
    "Japanese": "ファイルを開いて、東京都に住む人の一覧を表示します。",
    "Korean": "서울에서 사는 사람들의 목록을 표시합니다. ",
    "Thai": "ฉันชอบกินข้าวผัดกับต้มยำกุ้ง ",
    "Hindi": "हिन्दी भाषा भारत में बोली जाती है। ",
    "Arabic": "هذا كِتَاب جديد عن اللغة العربية. ",
    "Russian": "Это ещё одна книга о русском языке. ",
}


def measure_rows() -> Iterator[Row]:
    reviews = "".join(read_lines("zh-reviews.txt", 10_000))
    samples = {
        "English": " ".join(read_lines("en-news.txt", 2_000)),
        "Chinese without punctuation": re.sub("[^一-鿕]", "", reviews),
    }
    for name, sample in (samples | SENTENCES).items():
        Corpus([sample])
        n_characters = scale_size(50_000_000) * len(sample) // len(sample.encode())
        text = (sample * (n_characters // len(sample) + 1))[:n_characters]
        small, large = (
            measure_call(lambda part=part: Corpus([part]))[0]
            for part in (text[: n_characters // 10], text)
        )
        ratio = large.seconds / small.seconds
        yield Metric(
            name,
            f"{large.seconds:.2f} s ({ratio:.1f}x), {large.megabytes:.0f} MB",
        )
