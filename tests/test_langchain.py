import asyncio

import pytest

pytest.importorskip("langchain_tests")

from langchain_core.documents import Document
from langchain_tests.integration_tests import RetrieversIntegrationTests

from sktext import BM25Ranker
from sktext.langchain import RankerRetriever

DOCUMENTS = [
    Document("refund policy", id="a", metadata={"tenant": "x", "pages": [1, 2]}),
    Document("refund form for gifts", id="b", metadata={"tenant": "y"}),
    Document("refund or exchange, your choice", id="c", metadata={"tenant": "x"}),
    Document("no refund on sale items at all"),
]


class TestLangChainStandard(RetrieversIntegrationTests):
    @property
    def retriever_constructor(self):
        return RankerRetriever

    @property
    def retriever_constructor_params(self):
        return {"ranker": RankerRetriever.from_documents(DOCUMENTS).ranker}

    @property
    def retriever_query_example(self):
        return "refund"


def test_retriever_filters_and_returns_original_metadata():
    retriever = RankerRetriever.from_documents(
        DOCUMENTS, filter_columns=["tenant"], where={"tenant": "x"}
    )
    first, second = retriever.invoke("refund")
    assert (first.id, first.page_content, second.id) == ("a", "refund policy", "c")
    assert first.metadata.pop("score") > 0
    assert first.metadata == DOCUMENTS[0].metadata
    assert len(asyncio.run(retriever.ainvoke("refund", k=1))) == 1
    with pytest.raises(ValueError, match="cannot replace"):
        retriever.invoke("refund", where={"tenant": "y"})


def test_add_documents_replaces_by_id():
    retriever = RankerRetriever.from_documents(DOCUMENTS)
    retriever.add_documents([Document("shipping", id="a")])
    assert [document.id for document in retriever.invoke("shipping policy")] == ["a"]
    assert retriever.ranker.n_documents_ == 4


def test_retriever_needs_a_text_column():
    with pytest.raises(ValueError, match="no metadata column 'text'"):
        RankerRetriever(ranker=BM25Ranker().fit(["refund"])).invoke("refund")


def test_retriever_rejects_unknown_options():
    with pytest.raises(ValueError, match="filter"):
        RankerRetriever.from_documents(DOCUMENTS, filter={"tenant": "x"})


def test_add_documents_fills_the_columns_of_a_fitted_ranker():
    ranker = BM25Ranker().fit(["other"], metadata={"text": ["other"], "tenant": ["z"]})
    (retriever := RankerRetriever(ranker=ranker)).add_documents(DOCUMENTS)
    assert [document.id for document in retriever.invoke("refund", where={"tenant": "y"})] == ["b"]
