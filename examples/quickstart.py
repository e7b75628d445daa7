"""Search, features and tuning on a small sample of English and Chinese."""

from sample import ARTICLES, QUESTIONS
from sklearn.model_selection import GridSearchCV

from sktext import Analyzer, BM25Ranker, Corpus, TfidfVectorizer
from sktext.evaluation import Retrieval

analyzer = Analyzer(stop_words="english+chinese", stemmer="english")
print("Tokens:", analyzer("Tracking my parcels 查询包裹的物流信息"))

corpus = Corpus(ARTICLES.values(), ids=list(ARTICLES), analyzer=analyzer)
ranker = BM25Ranker().fit(corpus)
for query in ("Refund for a returned item", "退货以后多久收到退款？"):
    ranking = ranker.search(query, k=3)
    print(f"\n{query}\n{ranking}\n{ranker.explain(query, ranking.indices[0])}")

print("\nTF-IDF features:", TfidfVectorizer().fit_transform(corpus).shape)

grid = {"ranker__k1": [0.9, 1.5, 2.0], "ranker__b": [0.3, 0.75]}
search = GridSearchCV(Retrieval(BM25Ranker(), corpus), grid, cv=4)
search.fit(list(QUESTIONS), [{answer: 1} for answer in QUESTIONS.values()])
print(f"Best parameters: {search.best_params_}, nDCG@10 {search.best_score_:.3f}")
