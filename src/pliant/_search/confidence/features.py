"""Signs of whether an edit worked, read from its top ten hits with no labels. docs/edits.md lists them.

The question is about most of the ten, so a sign of single hits is as a rule that of the sixth best.
"""

import numpy as np

from pliant._base.vectors import Floats, unit
from pliant._search.context import Space, View
from pliant._search.methods.lexicon import Edit
from pliant._search.query import Query
from pliant._search.scorer import Plan

TOP = 10

Signs = dict[str, float]

# For each family of methods, the signs that the hits changed; and that, if so, they kept the rest.
FAMILIES = {
    "words": (
        ("present", "text", "shown", "duel", "preferred", "named", "fit", "rank", "supply"),
        ("coherent", "kept", "overlap", "lingers"),
    ),
    "vocabulary": (("changed", "share", "duel", "preferred", "present"), ("both", "coherent")),
    "composer": (("changed", "share"), ("both", "coherent")),
}


def family(method: str) -> str:
    return method if method in FAMILIES else "words"


def read_signs(method: str, query: Query, plan: Plan, space: Space, top: Floats) -> Signs:
    """A composer's signs need no text model, since its collection may have none."""
    view, spread = View(top, partial=True), space.spread
    centred = top - spread.mean
    directions = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-6)
    signs = {
        "alike": _most(centred @ spread.axis(query.like.mean(axis=0) - spread.mean)),
        "coherent": _most((directions @ directions.sum(axis=0) - 1) / max(len(top) - 1, 1)),
    }
    if method != "composer":
        signs |= _by_words(Edit(query, space), space, view)
    if plan.odds is not None:
        changed, kept = plan.odds(view)
        share = float(np.log(plan.odds(space.sample)[0].mean() + 1e-3))
        signs |= {"changed": _most(changed), "kept": float(kept.mean()), "both": _most(changed * kept), "share": share}
    return signs


def _by_words(edit: Edit, space: Space, view: View) -> Signs:
    lexicon, centred = edit.lexicon, view.vectors - space.spread.mean
    plus, minus, score = list(edit.plus.values()), list(edit.minus.values()), edit.plan().score
    fit = _most(score(view))
    signs = {
        "fit": max(fit, -10),
        "rank": float(np.log1p(np.count_nonzero(score(space.sample) > fit + 1e-4))),
        "kept": float(np.exp(edit.agreement(view)).mean()),
    }
    if minus:
        signs["lingers"] = float(np.max([centred @ concept.axis for concept in minus], axis=0).mean())
    if plus:
        rivalries = np.array([lexicon.rivalry(concept.text, view.vectors) for concept in plus])
        named = np.min([edit.named(space.sample, concept) for concept in plus], axis=0)
        signs |= {
            "text": float(np.min([centred @ space.spread.axis(concept.text) for concept in plus], axis=0).mean()),
            "shown": _most(np.min([centred @ concept.axis for concept in plus], axis=0)),
            "named": _most(np.min([edit.named(view, concept) for concept in plus], axis=0)),
            "preferred": _most(np.clip(rivalries.min(axis=0), -8, 2)),
            "present": float(np.clip(np.maximum([c.presence for c in plus], rivalries.max(axis=1)).min(), -8, 0)),
            "supply": float(np.log1p(named @ np.exp(edit.agreement(space.sample)))),
        }
    if plus and minus:
        signs["duel"] = _most(
            np.clip(np.min([lexicon.duel(p, m, view.vectors) for p in plus[:8] for m in minus[:8]], axis=0), -5, 12)
        )
        signs["overlap"] = max(float(unit(p.axis) @ unit(m.axis)) for p in plus[:8] for m in minus[:8])
    return signs


def _most(values: Floats) -> float:
    """What more than half of the values reach."""
    return float(np.sort(values)[(len(values) - 1) // 2])
