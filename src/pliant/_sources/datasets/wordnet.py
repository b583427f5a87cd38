"""How general a word is, by the size of its subtree in WordNet. Read with NLTK."""

import io
import os
import warnings
from functools import cache
from pathlib import Path
from typing import Any

from pliant._base.errors import PliantError, import_extra

_PLACES = ("/usr/share/wordnet", "/usr/local/WordNet-3.0/dict", "~/nltk_data/corpora/wordnet")


class WordNet:
    def __init__(self, folder: Path | None = None) -> None:
        places = [folder] if folder else [Path(p).expanduser() for p in (os.environ.get("WNSEARCHDIR"), *_PLACES) if p]
        found = next((place for place in places if (place / "data.noun").is_file()), None)
        if found is None:
            raise PliantError(
                f"WordNet's data is not in {folder or 'the usual places'}. "
                "Install Debian's wordnet-base, or give the folder that holds data.noun (--wordnet)."
            )
        self._reader = _reader(found.resolve())

    def subtree(self, phrase: str, *, modifier: bool) -> int | None:
        """The concepts at or under a phrase's commonest sense, or failing that its last word's.

        A modifier is looked up as an adjective first. Adjectives have no hyponyms, so a head
        adjective's subtree is its satellites.
        """
        words = phrase.replace(".", " ").split()
        for lemma in ("_".join(words), *words[-1:]):
            for part in "anv" if modifier else "nva":
                if senses := self._reader.synsets(lemma, part):
                    with warnings.catch_warnings(action="ignore"):  # that a concept has two parents
                        return 1 + len(set(senses[0].closure(_narrower)))
        return None


def _narrower(sense: Any) -> list[Any]:
    return sense.hyponyms() + sense.instance_hyponyms() + (sense.similar_tos() if sense.pos() == "a" else [])


@cache
def _reader(folder: Path) -> Any:
    nltk = import_extra("nltk", "wordnet", "The WordNet analysis")

    class Reader(nltk.corpus.reader.WordNetCorpusReader):  # type: ignore[name-defined]
        """Debian's package leaves out two files that only name categories and map between versions."""

        def open(self, file: str) -> Any:
            if file == "lexnames":
                return io.StringIO("".join(f"{number} category{number} 0\n" for number in range(45)))
            return super().open(file)

        def map_wn(self, version: str = "") -> None:
            return None

    nltk.data.path.append(str(folder))  # NLTK reads only from folders on this list
    with warnings.catch_warnings(action="ignore"):  # that other languages are not available
        return Reader(str(folder), None)
