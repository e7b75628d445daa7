"""The manual and the API reference as one site: ``sphinx-build docs site``."""

import sktext

project = "sktext"
release = sktext.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3  # GitHub's anchors, so that one link works in both renderings
default_role = "py:obj"  # a link if the name is in the reference, and code otherwise

autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator, ClassifierMixin, ClusterMixin, Mapping, Sequence",
}
# These settings keep trailing underscores, and entries that describe several names.
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
napoleon_use_rtype = False

GENERIC_MEMBERS = {
    "get_metadata_routing",
    "model_config",
    "model_post_init",
    "set_output",
    "set_params",
}
RANKER_HOOKS = {
    "add_documents",
    "build_index",
    "compute_distances",
    "compute_score_bounds",
    "delete_documents",
    "encode_queries",
    "explain_document",
    "no_match_score",
    "score_candidates",
    "score_documents",
    "score_text_pairs",
    "search_threshold",
    "search_top_k",
}


def should_skip_member(app, what, name, member, skip, options):
    """Omit scikit-learn's and pydantic's members, and list the hooks only under `BaseRanker`."""
    is_repeated_hook = name in RANKER_HOOKS and app.env.docname != "api/extensions"
    is_generic = name in GENERIC_MEMBERS or name.endswith("_request")
    return True if is_repeated_hook or is_generic else None


def setup(app):
    app.connect("autodoc-skip-member", should_skip_member)
