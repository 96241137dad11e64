"""What a file's place among the folders says of it: its split and its class."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from .splits import ASIDE, SPLIT_NAMES, TEST, TRAIN

type Folder = tuple[str, ...]

NO_CLASS = ("unlabelled", "unlabeled")
_SPLIT_WORDS = SPLIT_NAMES | dict.fromkeys(["holdout", "heldout", "eval", "evaluation"], TEST)
_SPLIT = re.compile(rf"(\w+[_ -])??({'|'.join(sorted(_SPLIT_WORDS, key=len, reverse=True))})(.*)", re.IGNORECASE)
_PLAIN_ENDING = re.compile(r"[_ -]?(set|data|images|\d*)", re.IGNORECASE)
_MASKS = re.compile(r"(.+[_ -])?(masks|labels|annotations?|segmentations?|ground[_ -]?truths?|gt)|mask|label", re.I)
_IMAGES = re.compile(r"(.+[_ -])?(images?|imgs?)", re.IGNORECASE)
_MASK_SUFFIX = re.compile(r"[_-](mask|gt|seg|label)s?$", re.IGNORECASE)


class Place(NamedTuple):
    split: str
    label: str


class _SplitName(NamedTuple):
    """The split that a folder's name may mean, and the words around it, which its partners must share."""

    split: str
    start: str
    ending: str


def find_places(files: Sequence[str]) -> list[Place]:
    """Return the split and class of each file, named by its path within the source."""
    folders = [tuple(file.split("/")[:-1]) for file in files]
    stems = [file.rpartition("/")[2].rpartition(".")[0] for file in files]
    masks = _find_masks(folders, stems)
    counts = Counter(folder for folder, is_mask in zip(folders, masks, strict=True) if not is_mask)
    splits = _find_splits(counts)
    labels = _find_labels({folder: rest for folder, (split, rest) in splits.items() if split != ASIDE})
    return [
        Place(ASIDE, "") if is_mask else Place(splits[folder][0], labels.get(folder, ""))
        for folder, is_mask in zip(folders, masks, strict=True)
    ]


def shared_depth(paths: Sequence[Sequence[str]]) -> int:
    """Return the number of folders with which all the paths start."""
    return len(list(takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))))


def _children(folders: Sequence[Folder]) -> dict[Folder, set[str]]:
    children = defaultdict(set)
    for folder in set(folders):
        for depth, name in enumerate(folder):
            children[folder[:depth]].add(name)
    return children


def is_doubtful_class(name: str) -> bool:
    """Whether a class is named as test images or masks often are."""
    return _parse(name).split not in ("", TRAIN) or bool(_MASKS.fullmatch(name))


def _parse(name: str) -> _SplitName:
    if not (match := _SPLIT.fullmatch(name)):
        return _SplitName("", "", "")
    ending = "" if _PLAIN_ENDING.fullmatch(match[3]) else match[3]
    return _SplitName(_SPLIT_WORDS[match[2].lower()], (match[1] or "").lower(), ending)


def _find_masks(folders: list[Folder], stems: list[str]) -> list[bool]:
    """A name is not enough, since a class may be called masks: there must be images that the masks belong to."""
    children = _children(folders)
    named = [(parent, name) for parent, names in children.items() for name in names if _MASKS.fullmatch(name)]
    stems_in = defaultdict(set)
    for folder, stem in zip(folders, stems, strict=True) if named else ():
        for depth in range(len(folder) + 1):
            stems_in[folder[:depth], folder[depth : depth + 1]].add(_MASK_SUFFIX.sub("", stem))

    def holds_masks(parent: Folder, name: str) -> bool:
        siblings = children[parent] - {name}
        is_beside_splits = {TRAIN, TEST} <= {_parse(sibling).split for sibling in siblings}
        if is_beside_splits or any(map(_IMAGES.fullmatch, siblings)) or children[(*parent, name)] & siblings:
            return True
        # Classes with numbered files share their names too, but seldom come in twos unless they are mask and no_mask.
        if len(siblings) > 1 or any("mask" in sibling.lower() for sibling in siblings):
            return False
        inside = stems_in[parent, (name,)]
        return len(inside & stems_in[parent, tuple(siblings)]) > len(inside) / 2

    found = {(*parent, name) for parent, name in named if holds_masks(parent, name)}
    within = {folder for folder in set(folders) if any(folder[: depth + 1] in found for depth in range(len(folder)))}
    files = set(zip(folders, stems, strict=True))
    return [
        folder in within or (bool(_MASK_SUFFIX.search(stem)) and (folder, _MASK_SUFFIX.sub("", stem)) in files)
        for folder, stem in zip(folders, stems, strict=True)
    ]


def _find_splits(counts: Counter[Folder]) -> dict[Folder, tuple[str, Folder]]:
    """Return each folder's split, and its path without the name of that split."""
    children = _children(list(counts))

    def is_split(parent: Folder, name: str) -> bool:
        own = _parse(name)
        siblings = {sibling for sibling in children[parent] - {name} if sibling.lower() not in NO_CLASS}
        partners = {other.split for other in map(_parse, siblings) if other[1:] == own[1:]} - {"", own.split}
        if partners and TRAIN in {own.split, *partners}:
            return True
        if own.start or own.ending:
            return False
        # Alone among other folders it is a class, unless it is built differently from them.
        subfolders = children[(*parent, name)]
        inside = sum(count for folder, count in counts.items() if folder[: len(parent) + 1] == (*parent, name))
        if own.split == TRAIN:
            is_only_branch = bool(subfolders) and not any(children[(*parent, sibling)] for sibling in siblings)
            return (is_only_branch or not siblings) and inside > counts.total() / 2
        return bool(subfolders & siblings) or (all(map(_IMAGES.fullmatch, siblings)) and inside < counts.total())

    named = [(parent, name) for parent, names in list(children.items()) for name in names if _parse(name).split]
    found = {(*parent, name) for parent, name in named if is_split(parent, name)}
    splits: dict[Folder, tuple[str, Folder]] = {}
    for folder in counts:
        depth = next((depth for depth in range(len(folder)) if folder[: depth + 1] in found), None)
        if depth is None:
            splits[folder] = "", folder
        else:
            # Archives often unpack as train/train.
            is_doubled = children[folder[: depth + 1]] == {folder[depth]}
            splits[folder] = _parse(folder[depth]).split, folder[:depth] + folder[depth + 1 + is_doubled :]
    return _settle_outsiders(splits, counts, is_at_top=any(len(folder) == 1 for folder in found)) if found else splits


def _settle_outsiders(
    splits: dict[Folder, tuple[str, Folder]], counts: Counter[Folder], is_at_top: bool
) -> dict[Folder, tuple[str, Folder]]:
    """Images outside the splits are set aside, unless nothing else would train or the splits are a mere corner."""
    outside = sum(count for folder, count in counts.items() if not splits[folder][0])
    has_training = any(split == TRAIN for split, _ in splits.values())
    is_corner = not is_at_top and outside > counts.total() / 2
    role = TRAIN if is_corner or not has_training else ASIDE
    return {folder: (split or role, rest) for folder, (split, rest) in splits.items()}


def _find_labels(paths: dict[Folder, Folder]) -> dict[Folder, str]:
    """The class is the first folder that not all images share. A picture that lies above the folders has no say."""
    ordered = sorted(set(paths.values()))
    leaves = [path for path, following in pairwise([*ordered, ()]) if following[: len(path)] != path]
    shared = shared_depth(leaves if len(leaves) > 1 else ordered)
    names = {folder: "".join(path[shared : shared + 1]) for folder, path in paths.items()}
    return {folder: "" if name.lower() in NO_CLASS else name for folder, name in names.items()}
