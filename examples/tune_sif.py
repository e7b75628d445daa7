"""Tune SIF's a on pairs of texts. --data takes a TSV file with the columns text1, text2, score."""

import numpy as np
from command_line import arguments, read_columns, show_or_save_figure
from sample import ARTICLES, QUESTIONS
from sklearn.model_selection import GridSearchCV, KFold, ValidationCurveDisplay

from sktext import SIFEmbedder
from sktext.evaluation import PairSimilarity

if arguments.data:
    first, second, scores = read_columns(arguments.data)
    pairs, similarities = list(zip(first, second, strict=True)), np.array(scores, float)
else:
    pairs = [(question, text) for question in QUESTIONS for text in ARTICLES.values()]
    similarities = np.array(
        [answer == name for answer in QUESTIONS.values() for name in ARTICLES], float
    )

values = np.logspace(-5, 0, 6)
folds = KFold(3, shuffle=True, random_state=0)
model = PairSimilarity(SIFEmbedder())  # with no vectors given, it learns them in fit
search = GridSearchCV(model, {"estimator__a": values}, cv=folds, return_train_score=True)
search.fit(pairs, similarities)
print(search.best_params_, f"Spearman {search.best_score_:.3f}")

train, test = (
    np.transpose([search.cv_results_[f"split{fold}_{part}_score"] for fold in range(3)])
    for part in ("train", "test")
)
curve = ValidationCurveDisplay(
    param_name="a", param_range=values, train_scores=train, test_scores=test, score_name="Spearman"
)
curve.plot(score_type="test")
show_or_save_figure()
