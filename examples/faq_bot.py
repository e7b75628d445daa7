"""Answer questions from an FAQ, and abstain when the top hit scores below a learned threshold."""

from sample import ARTICLES, OFF_TOPIC_QUESTIONS, QUESTIONS
from sklearn.frozen import FrozenEstimator

from sktext import Analyzer, CosineRanker, PairClassifier, TfidfVectorizer

analyzer = Analyzer(stop_words="english+chinese", stemmer="english")
ranker = CosineRanker(TfidfVectorizer(analyzer=analyzer))
ranker.fit(list(ARTICLES.values()), ids=list(ARTICLES))

# Label the top hit of logged questions: those that the FAQ answers, and those that it does not.
log = QUESTIONS | dict.fromkeys(OFF_TOPIC_QUESTIONS)
pairs, labels = [], []
for question, ranking in zip(log, ranker.search(list(log), k=1), strict=True):
    for article_id, _ in ranking:
        pairs.append((question, ARTICLES[article_id]))
        labels.append(article_id == log[question])
threshold = PairClassifier(FrozenEstimator(ranker)).fit(pairs, labels).threshold_
print(f"Threshold: {threshold:.2f}")

for question in (
    "I forgot my password",
    "电子发票怎么申请？",
    "Which card game is best for a large family party?",
    "订单经理喜欢什么颜色的汽车和手表？",
):
    ranking = ranker.search(question, k=1, min_score=threshold)
    answer = ARTICLES[ranking.ids[0]] if len(ranking) else "No answer. Please contact support."
    print(f"{question}\n    {answer}")
