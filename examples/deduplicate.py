"""Remove near-duplicates from a training set, and find the test rows that leak from it."""

from sample import ARTICLES

from sktext import Deduplicator, TfidfVectorizer

train = [
    *ARTICLES.values(),
    ARTICLES["returns"].replace("30", "thirty"),
    ARTICLES["tracking"].upper(),
    ARTICLES["配送"].replace("五天", "一周"),
]
deduplicator = Deduplicator(threshold=0.8).fit(train)
for (i, j), similarity in zip(deduplicator.pairs_, deduplicator.similarities_, strict=True):
    print(f"Rows {i} and {j}: Jaccard similarity {similarity:.2f}")
unique_texts = [train[i] for i in deduplicator.representative_indices_]
print(f"Kept {len(unique_texts)} of {len(train)} rows")

test = ["Gift vouchers never expire.", ARTICLES["delivery"].replace("two", "three")]
for text, label in zip(test, deduplicator.predict(test), strict=True):
    print("Leaked:" if label >= 0 else "New:", text)

# A typo changes a large fraction of the words of a short text, so compare character trigrams.
names = ["Acme Trading Company", "Apex Mining Company", "ACME Tradng Company", "Acme Foods"]
trigrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), use_idf=False)
print("Name clusters:", Deduplicator(trigrams, metric="cosine").fit_predict(names))
