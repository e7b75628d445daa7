"""Compare all methods on a classification task. --data takes a TSV file of label and text."""

from importlib.util import find_spec

from command_line import arguments, read_columns, show_or_save_figure
from sample import ARTICLES, QUESTIONS
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import sktext
from sktext.evaluation import ComparisonDisplay, compare

if arguments.data:
    labels, texts = map(list, read_columns(arguments.data))
else:
    order_topics = {"returns", "refunds", "tracking", "delivery", "退货", "退款", "物流", "配送"}
    texts = [f"{question} {ARTICLES[answer]}" for question, answer in QUESTIONS.items()]
    labels = [answer in order_topics for answer in QUESTIONS.values()]

features = {
    "TF-IDF": sktext.TfidfVectorizer(sublinear_tf=True),
    "TF-IDF on characters": sktext.TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 3)),
    "Bag of words": sktext.BowVectorizer(binary=True),
    "BM25 features": sktext.BM25Vectorizer(norm="l2"),
    "Mean": sktext.MeanEmbedder(normalize=True),
    "SIF": sktext.SIFEmbedder(normalize=True),
    "uSIF": sktext.USIFEmbedder(normalize=True),
    "Power means": sktext.PowerMeanEmbedder(normalize=True),
}
if find_spec("torch"):  # these learn from adjacent sentences, so each text needs several
    features["Quick-Thought"] = sktext.QuickThoughtEmbedder(max_epochs=1, random_state=0)
    features["Skip-Thought"] = sktext.SkipThoughtEmbedder(max_epochs=1, random_state=0)
models = {name: make_pipeline(step, LinearSVC()) for name, step in features.items()}
for name, ranker in (("BM25", sktext.BM25Ranker()), ("WMD", sktext.WMDSimilarity())):
    models[f"{name} neighbors"] = make_pipeline(ranker, KNeighborsClassifier(metric="precomputed"))

result = compare(models, texts, labels, cv=4, verbose=1)
print(result)
ComparisonDisplay.from_comparison(result)
show_or_save_figure()
