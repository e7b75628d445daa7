"""Chinese FAQ retrieval: BM25 on words and on characters, fused, with the best hit explained."""

import matplotlib.pyplot as plt
from command_line import show_or_save_figure
from sample import ARTICLES

from sktext import Analyzer, BM25Ranker, FusionRanker, WMDSimilarity
from sktext.evaluation import ExplanationDisplay, FlowDisplay

answers = {name: text for name, text in ARTICLES.items() if not name.isascii()}
texts, ids = list(answers.values()), list(answers)
words = Analyzer(stop_words="chinese", user_words=["验证码", "快递员"])
characters = Analyzer(stop_words="chinese", chinese="chars")

# Characters still match where the question and the answer use different words, as 能修 and 保修.
rankers = [("words", BM25Ranker(analyzer=words)), ("chars", BM25Ranker(analyzer=characters))]
fusion = FusionRanker(rankers).fit(texts, ids=ids)
for question in ("商品坏了能修吗？", "退货以后几天收到退款？"):
    ranking = fusion.search(question, k=3)
    print(question, ranking, sep="\n")

top_index = ranking.indices[0]
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), width_ratios=(2, 3), layout="constrained")
ExplanationDisplay.from_estimator(dict(fusion.rankers_)["words"], question, top_index, ax=left)
FlowDisplay.from_estimator(WMDSimilarity(analyzer=words).fit(texts), question, top_index, ax=right)
show_or_save_figure()
