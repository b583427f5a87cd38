"""The grammar of an edit: from "this shirt, but red and with no stripes" to the phrases to keep, add and take away.

A text is cut into clauses at the keywords in the tables below. A keyword's role says on which side the next phrase
goes, and sometimes also the one before it. Fillers are then stripped from each phrase.
"""

import re
from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from pliant._base.errors import PliantError
from pliant._encoders.tokenizer import MAX_CHARACTERS
from pliant._learn.words import describing_words

PLUS, MINUS, KEEP = "plus", "minus", "keep"  # the sides

Parsed = dict[str, list[str]]  # the phrases by their side; that of `KEEP` is there only if it has any
IsLabel = Callable[[str], bool]


class Role(Enum):
    """What a keyword does."""

    BUT = auto()  # a plus phrase follows
    VERB = auto()  # likewise, unless it is negated, as in "does not have"
    ASK = auto()  # likewise, and it starts a new search
    NO = auto()  # one minus phrase follows
    REMOVE = auto()  # a list of minus phrases follows
    EXCEPT = auto()  # "mountains except trees" removes, and "the same except red" adds
    INSTEAD_OF = auto()  # it stands between a plus phrase and a minus phrase
    BECOMES = auto()  # it stands between a minus phrase and a plus phrase
    REPLACE = auto()  # a minus phrase follows, and then one of `_REPLACED_BY`
    KEEP = auto()
    AND = auto()
    OR = auto()
    COMMA = auto()


def _table(**keywords: str) -> dict[str, Role]:
    return {keyword.strip(): Role[role] for role, listed in keywords.items() for keyword in listed.split("|")}


_ANYWHERE = _table(
    BUT="but | plus | + | nothing but | not only | not without | version of",
    VERB="with",
    NO="""no | not | never | neither | nor | isnt | arent | doesnt | dont | hasnt | shouldnt | wont | - | − | –""",
    REMOVE="""without | w/o | sans | minus | excluding | lacking | anything but | everything but | apart from
        | anything except | everything except | other than | free of""",
    EXCEPT="except",
    INSTEAD_OF="instead of | rather than | in place of | as opposed to",
    BECOMES="""-> | --> | => | → | becomes | replaced by | replaced with | swapped for | swapped with | changed to
        | changed into | turned into | removed""",
    AND="and | & | then",
    OR="or",
    COMMA=", | ; | ( | ) | — | .",
)
# Elsewhere than at the start of a clause, these are ordinary words.
_AT_START = _table(
    VERB="""is | are | its | has | have | having | shows | contains | be | more | add | adding | include | including
        | put in | put | insert | make it | make them | turn it | turn them | give it | give them | use | now""",
    ASK="""want | need | prefer | would like | id like | looking for | im looking for | am looking for | show me
        | give me | find me | find | search for | do you have | have you got | can i get | can i have | can i see
        | is there | are there""",
    NO="less | fewer | no longer | not as | not so | too | lacks | was | used to be | currently",
    REMOVE="""remove | removing | delete | erase | exclude | subtract | omit | avoid | get rid of | take away | take out
        | dont like | do not like | dislike | take off | leave out | cut out the | drop the | lose the | ditch the""",
    REPLACE="""replace | replacing | swap | swap out | swap in | swapping | change | changing | switch | turn | convert
        | transform | trade | exchange | substitute | go from | from""",
    KEEP="keep | keeping | make the | make this | make these",
)
_AFTER_A_CLAUSE = _table(REMOVE="drop | lose | ditch | skip")  # a text that begins "drop earrings" looks for those
_AFTER_INSTEAD_OF = _table(VERB="use | put | add | make it | make them")
_AFTER_THE_EXAMPLE = _table(VERB="in | as a | as an | only", NO="less")
_REPLACED_BY = {"with", "by", "for", "to", "into"}
_NAMES_THE_NEW_FIRST = {"substitute", "swap in"}  # with "for"
_COPULAS = {"is", "are", "has", "have", "should be", "should have", "shows"}
# Phrases that are kept whole even where no vocabulary has them.
_IDIOMS = {"black and white", "plus size", "plus sizes", "plus sign", "minus sign", "more than"}

_MAX_LABEL_TOKENS = 8  # the longest label that is looked for inside a sentence
_FULL_STOPS = ".!?"
_APOSTROPHES = str.maketrans("", "", "'’")

_SIGNED_WORD = re.compile(r"[-+][^\W\d]")
_QUOTATION = re.compile(r'["“]([^"“”]*)["”]')
_TOKEN = re.compile(
    rf"""
    {_QUOTATION.pattern}
    | [,;()→—] | --?> | =>
    | (?<=\w\w\w)\.(?=\ )                                     # a full stop, unlike that of "No. 5"
    | (?<!\S)[-+−–](?=[^\W\d]|["“]) | (?<=\w)\+(?=[^\W\d])    # a sign before a word
    | (?<!\S)[-+](?=\d+(\ [-+]|$))                            # or before a bare number, unlike that of "-5 degrees"
    | (?:(?!--?>|=>|(?<=\w\w\w)\.\ |(?<=\w)\+[^\W\d])[^\s,;()→—] | (?<=\d),(?=\d) | (?<=\d)\ [-–]\ (?=\d))+
    """,
    re.VERBOSE,
)

_PROPERTY = "colou?r|shape|style|type|kind|pattern|material|size|number|object"
_PICTURE = "ones?|thing|image|picture|photo|item|version"
_EXAMPLE = re.compile(  # how a phrase that names the example begins or ends
    r"""
    ^ (something\ |more\ |just\ |exactly\ )? (like\ |as\ |similar\ to\ )? (the\ same|same|this|that|these|those) (\ |$)
      (as\ (this|that)(\ |$))?
    | \ (like|similar\ to)\ (this|that|these)(\ one)?$
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ASKS_FOR_MORE = re.compile(  # of the example as it is
    rf"""
    ((find|show|give)(\ me)?\ )?
    (more\ |something\ |others\ |({_PICTURE})s?\ )*
    (similar(\ ({_PICTURE})s?)? | (like|similar\ to)\ (this|that|these)(\ one)? | of\ (the\ same|these))
    [.!?]?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SAYS_NOTHING = re.compile(rf"{_PICTURE}|{_PROPERTY}|rest|everything( else)?", re.IGNORECASE)  # of the example
_UNCHANGED = re.compile(r"\b(from|of|in|at) the same \w+$", re.IGNORECASE)
_SUBJECT = re.compile(r"(the|this|these)( \S+){1,2}", re.IGNORECASE)
_FILLER = re.compile(
    r"""
    ^ (in(?!\ front)|an?|the|some|any|all\ the|its|also|only(?!\ one)|for|similar(?!\ to)|something|please|to) (\ |$)
    | ^ of\ them (\ |$)
    | ^ (i|we|it|them|they|there|do|does|should|must|can\ you|instead) (\ |$)
    | ^ (much|slightly|almost|bit|little(?=\ \w+er$|$)|lot(\ of)?) (\ |$)
    | \ (?<!than\ )(?<!only\ ) one $
    | \ (instead|please|anymore|version|in\ colou?r|(on|in|to)\ it|than\ (this|that)(\ one)?) $
    | \ ((that|which|who)(\ |$))? (is|are|has|have|does|do|should)? $
    | \ (that|which|who) $
    """,
    re.IGNORECASE | re.VERBOSE,
)
_PICTURE_AS_SUBJECT = re.compile(rf"(the |this |desired )({_PICTURE})", re.IGNORECASE)
_PLURAL = re.compile(r"\w+[^s]s", re.IGNORECASE)
_NEVER_NEGATED = re.compile(r"in .*|(longer|shorter|darker|lighter|brighter|bigger|larger|smaller)\b.*", re.IGNORECASE)
_NEGATED_BEFORE_NOUN = re.compile(  # which it is only if `first` and `second` are adjectives
    r"""
    \b (non[-\ ] | neither\ (?P<first>\w+(\ \w+)?)\ nor\ ) (?P<second>(light\ |navy\ |olive\ (?=green))?\w+)
    (?P<noun>(\ (?!(and|or|nor|but|with|without)\b)\w[\w-]*)*)
    (?=([^"“”]*["“][^"“”]*["”])*[^"“”]*$)                     # outside quotations
    """,
    re.IGNORECASE | re.VERBOSE,
)


class _Clause(NamedTuple):
    """A keyword and its role, which the first clause lacks, and the text up to the next one, which may be empty."""

    role: Role | None
    keyword: str
    text: str


def parse(text: str, is_label: IsLabel, *, has_example: bool = True) -> Parsed:
    """Return the phrases of a tidy text by their side. A text with no keyword is one plus phrase."""
    if len(text) > MAX_CHARACTERS:
        raise PliantError(f"The text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}. Shorten it.")
    if has_example and _ASKS_FOR_MORE.fullmatch(text) and not is_label(text):
        return {PLUS: [], MINUS: []}
    if is_label(text) and not _SIGNED_WORD.match(text):  # a label's spelling ignores hyphens
        return whole(text)

    clauses = _clauses(_noun_first(text), is_label, has_example)
    has_keyword = any(clause.role not in (None, Role.OR, Role.COMMA) for clause in clauses)
    if not has_keyword and not _QUOTATION.fullmatch(text):
        return whole(text)

    parsed: Parsed = {PLUS: [], MINUS: []}
    next_keywords = [*(clause.keyword for clause in clauses[1:]), ""]
    for clause, side, next_keyword in zip(clauses, _sides(clauses), next_keywords, strict=True):
        if next_keyword in _COPULAS and _PICTURE_AS_SUBJECT.fullmatch(clause.text):
            continue
        is_named = _names_example(clause.text) and not is_label(clause.text)
        if (is_named and side == PLUS) or (has_example and clause is clauses[0] and _is_subject(clauses)):
            side = KEEP
        phrase = _phrase(clause.text, is_label)
        is_about_example = is_named or side == KEEP or clause.role is Role.REPLACE
        says_nothing = is_about_example and _SAYS_NOTHING.fullmatch(phrase) and not _may_be_replaced(clause, phrase)
        if phrase and (is_label(phrase) or not (says_nothing or _UNCHANGED.search(clause.text))):
            parsed.setdefault(side, []).append(phrase)
    if not (parsed[PLUS] or parsed[MINUS]):
        parsed[PLUS] = parsed.pop(KEEP, [])
    if not any(parsed.values()):
        raise PliantError(
            f"The text {text!r} names nothing to add or take away. "
            "Name something, as in 'same but red', or put the words in double quotes."
        )
    return parsed


def continues(text: str, is_label: IsLabel) -> bool:
    """Whether a tidy text opens with a keyword, as "but red" does, and so goes on from an earlier one."""
    first, *others = _clauses(text, is_label, has_example=False)
    return not first.text and bool(others) and others[0].role not in (Role.OR, Role.COMMA, Role.ASK)


def whole(text: str) -> Parsed:
    return {PLUS: [text], MINUS: []}


def unquoted(text: str) -> str:
    quotation = _QUOTATION.fullmatch(text)
    return quotation[1].strip() if quotation else text


# From a text to its clauses


def _noun_first(text: str) -> str:
    """Turn "non-black shirts" into "shirts, not black", so that the negation stops at the adjective."""

    def reordered(match: re.Match[str]) -> str:
        adjectives = [word for word in match.group("first", "second") if word]
        if not describing_words().issuperset(map(str.lower, adjectives)):  # "non-stick pan"
            return match[0]
        return f"{match['noun'].strip()}, not {' or '.join(adjectives)}"

    return _NEGATED_BEFORE_NOUN.sub(reordered, text)


def _clauses(text: str, is_label: IsLabel, has_example: bool) -> list[_Clause]:
    """Cut a text at each keyword that is outside quotations and labels."""
    tokens = list(_TOKEN.finditer(text))
    clauses = [_Clause(None, "", "")]
    clause_start = 0
    index = 0
    while index < len(tokens):
        start = tokens[index].start()
        clauses[-1] = clauses[-1]._replace(text=text[clause_start:start].strip())
        if clauses[-1].keyword.startswith("make th") and clauses[-1].role is Role.KEEP and clauses[-1].text:
            clauses.append(_Clause(Role.VERB, "", ""))  # in "make the shirt red", one word names the example
            clause_start = start
        keywords = _keywords_after(clauses, has_example)
        # The texts of the next token, of the next two, and so on.
        spans = [text[start : token.end()] for token in tokens[index : index + _MAX_LABEL_TOKENS]]
        length, keyword = _longest_match(spans, keywords, is_label)
        index += length

        role = keywords.get(keyword)
        if role is Role.REPLACE and _REPLACED_BY.isdisjoint(token[0].lower() for token in tokens[index:]):
            role = role if clauses[-1].role is Role.NO else None  # "do not change the collar", but "turn signal"
        if role is not None:
            clauses.append(_Clause(role, keyword, ""))
            clause_start = start + len(spans[length - 1])
    clauses[-1] = clauses[-1]._replace(text=text[clause_start:].strip())
    return clauses


def _keywords_after(clauses: list[_Clause], has_example: bool) -> dict[str, Role]:
    """Return the keywords that can end the last of some clauses, as far as it has been read."""
    last = clauses[-1]
    keywords = dict(_ANYWHERE)
    copulas = dict.fromkeys(_COPULAS, Role.VERB)
    if _PICTURE_AS_SUBJECT.fullmatch(last.text) or (
        has_example and len(clauses) == 1 and _SUBJECT.fullmatch(last.text)
    ):
        keywords |= copulas  # "the shirt is red"
    if any(clause.role is Role.INSTEAD_OF and (clause is last or not clause.text) for clause in clauses[-2:]):
        keywords |= copulas | _AFTER_INSTEAD_OF  # "instead of having a mirror has a window"
    if _names_example(last.text):
        keywords |= copulas | _AFTER_THE_EXAMPLE
    elif not _phrase(last.text, lambda _: False):
        keywords |= _AT_START | (_AFTER_A_CLAUSE if len(clauses) > 1 else {})
    if last.keyword == "more" and last.text:
        keywords["than"] = Role.INSTEAD_OF

    verb = next(clause for clause in reversed(clauses) if clause.role not in (Role.AND, Role.OR, Role.COMMA))
    if verb.role is Role.REPLACE:
        keywords |= dict.fromkeys(_REPLACED_BY, Role.BUT) | {"from": Role.REPLACE}
        if verb.keyword in _NAMES_THE_NEW_FIRST:
            keywords["for"] = Role.INSTEAD_OF
    return keywords


def _longest_match(spans: list[str], keywords: dict[str, Role], is_label: IsLabel) -> tuple[int, str]:
    """Return the number of tokens in the longest span that is a label or a keyword, and the keyword if it is one.

    A label of one word does not count, so "no hat" is a negation even where "yes" and "no" are labels.
    """
    for length in range(len(spans), 0, -1):
        span = spans[length - 1]
        form = span.lower().translate(_APOSTROPHES)
        is_phrase = length > 1 and span[0].isalnum() and span[-1] not in ",;)"
        if is_phrase and (is_label(span) or form.rstrip(_FULL_STOPS) in _IDIOMS):
            return length, ""
        if form in keywords:
            return length, form
    return 1, ""


# From clauses to their sides and phrases


def _sides(clauses: list[_Clause]) -> list[str]:
    """Return the side of each clause."""
    sides = [PLUS]
    opener = clauses[0]  # the last clause whose keyword set the side
    for index, clause in enumerate(clauses[1:], 1):
        previous = clauses[index - 1]
        is_negated = sides[-1] == MINUS and not previous.text and opener.role is not Role.REPLACE
        match clause.role:
            case Role.REMOVE | Role.REPLACE if is_negated and previous.role is Role.NO:
                side = KEEP  # "do not change the collar"
            case Role.NO | Role.REMOVE | Role.REPLACE | Role.INSTEAD_OF:
                side = MINUS
            case Role.VERB | Role.ASK:
                side = MINUS if is_negated and previous.role is not Role.EXCEPT else PLUS
            case Role.EXCEPT:
                is_but = _names_example(_last_text(clauses[:index])) and not re.match("(for|the) ", clause.text)
                side = PLUS if is_but else MINUS
            case Role.KEEP:
                side = MINUS if is_negated else KEEP
            case Role.AND | Role.OR | Role.COMMA:
                side = sides[-1] if _goes_on(opener, clauses[index - 1 :]) else PLUS
            case _:
                side = PLUS

        if clause.role in (Role.INSTEAD_OF, Role.BECOMES) and previous.text:
            sides[-1] = PLUS if clause.role is Role.INSTEAD_OF else MINUS
        if clause.role not in (Role.AND, Role.OR, Role.COMMA):
            opener = clause
        sides.append(side)
    return sides


def _goes_on(opener: _Clause, clauses: list[_Clause]) -> bool:
    """Whether the second of some clauses, which begins with "and", "or" or a comma, is on the side of the first."""
    previous, clause, *following = clauses
    if clause.role is Role.OR:
        return True
    if not clause.text or _NEVER_NEGATED.fullmatch(clause.text):
        return not clause.text and clause.role is Role.COMMA and _end_of_list(following) is not None
    joiner = clause.role if clause.role is Role.AND else _end_of_list(following)
    if joiner is Role.AND and opener.role is Role.NO:  # "no cars and trucks", but "no sleeves and red"
        return all(_PLURAL.fullmatch(one.text) for one in (opener, clause))
    return joiner is not None and bool(previous.text or previous.role is Role.COMMA)


def _end_of_list(clauses: list[_Clause]) -> Role | None:
    """Return "and" or "or" if these clauses end a list with it, as ", buses or vans" does "without cars, trucks"."""
    last = next((clause for clause in clauses if clause.role is not Role.COMMA), None)
    return last.role if last and last.text and last.role in (Role.AND, Role.OR) else None


def _last_text(clauses: list[_Clause]) -> str:
    return next((clause.text for clause in reversed(clauses) if clause.text), "")


def _names_example(text: str) -> bool:
    return _EXAMPLE.search(text) is not None


def _is_subject(clauses: list[_Clause]) -> bool:
    """Whether the first clause is the example, as in "the shirt is red" and in "harbour - water + runway"."""
    first, *others = clauses
    keywords = [clause.keyword for clause in others if clause.role is not Role.COMMA]
    if keywords and keywords[0] in _COPULAS:
        return bool(_SUBJECT.fullmatch(first.text))
    return len(keywords) > 1 and keywords[0] in ("-", "−", "–", "minus") and not {"+", "plus"}.isdisjoint(keywords)


def _may_be_replaced(clause: _Clause, phrase: str) -> bool:
    """Whether a word such as "one" or "photo" is meant itself, as in "change one to two"."""
    return clause.role is Role.REPLACE and clause.text == phrase and not re.fullmatch(_PROPERTY, phrase)


def _phrase(text: str, is_label: IsLabel) -> str:
    """Return a clause's text without its fillers, full stop and enclosing quotes. Nothing may be left."""
    phrase = text.rstrip(_FULL_STOPS + " ")
    while not is_label(phrase) or re.match("(an?|the) ", phrase, re.IGNORECASE):
        shorter = _FILLER.sub("", _EXAMPLE.sub("", phrase), count=1) if not _QUOTATION.fullmatch(phrase) else phrase
        if shorter == phrase:
            break
        phrase = shorter
    return unquoted(phrase)
