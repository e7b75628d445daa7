"""Tune k1 and b. --data takes a directory in BEIR's layout."""

from command_line import arguments, show_or_save_figure
from sample import ARTICLES, QUESTIONS
from sklearn.model_selection import GridSearchCV

from sktext import Analyzer, BM25Ranker, Corpus
from sktext.evaluation import GridSearchDisplay, Retrieval, compare, load_beir

if arguments.data:
    data = load_beir(arguments.data)
    texts, ids, queries, relevance = data.texts, data.ids, data.queries, data.relevance
else:
    texts, ids = list(ARTICLES.values()), list(ARTICLES)
    queries, relevance = list(QUESTIONS), [{answer: 1} for answer in QUESTIONS.values()]

corpus = Corpus(texts, ids=ids, analyzer=Analyzer(stop_words="english+chinese", stemmer="english"))
retrieval = Retrieval(BM25Ranker(), corpus, k=10)
grid = {"ranker__b": [0.2, 0.4, 0.6, 0.75, 0.9], "ranker__k1": [0.6, 1.0, 1.5, 2.5, 4.0]}
search = GridSearchCV(retrieval, grid, cv=2).fit(queries, relevance)
print(search.best_params_)

# best_score_ was chosen on these queries. compare nests the search, for a held-out figure.
print(compare({"default": retrieval, "tuned": search}, queries, relevance))

GridSearchDisplay.from_search(search, x="ranker__k1", y="ranker__b")
show_or_save_figure()
