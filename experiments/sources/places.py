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
_SPLIT = re.compile(rf"(?:\w+[_ -])?({'|'.join(_SPLIT_WORDS)})(?:[_ -]?(?:set|data|images|\d+))?", re.IGNORECASE)
_MASKS = re.compile(r"(.+[_ -])?(masks|labels|annotations?|segmentations?|ground[_ -]?truths?|gt)|mask|label", re.I)
_IMAGES = re.compile(r"(.+[_ -])?(images?|imgs?)", re.IGNORECASE)
_MASK_SUFFIX = re.compile(r"[_-](mask|gt|seg|label)s?$", re.IGNORECASE)


class Place(NamedTuple):
    split: str
    label: str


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


def _split_named(name: str) -> str:
    match = _SPLIT.fullmatch(name)
    return _SPLIT_WORDS[match[1].lower()] if match else ""


def _find_masks(folders: list[Folder], stems: list[str]) -> list[bool]:
    """A name is not enough, since a class may be called masks: there must be images that the masks belong to."""
    children = _children(folders)

    def holds_masks(parent: Folder, name: str) -> bool:
        siblings = children[parent] - {name}
        if any(_IMAGES.fullmatch(sibling) for sibling in siblings) or {TRAIN, TEST} <= set(map(_split_named, siblings)):
            return True
        inside: set[str] = set()
        outside: set[str] = set()
        for folder, stem in zip(folders, stems, strict=True):
            is_inside = folder[: len(parent) + 1] == (*parent, name)
            (inside if is_inside else outside).add(_MASK_SUFFIX.sub("", stem))
        # Classes with numbered files share their names too, but seldom come in twos unless they are mask and no_mask.
        is_lone_partner = len(siblings) <= 1 and name.lower() != "mask"
        return is_lone_partner and len(inside & outside) > len(inside) / 2

    named = [(parent, name) for parent, names in children.items() for name in names if _MASKS.fullmatch(name)]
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
        split = _split_named(name)
        siblings = {sibling for sibling in children[parent] - {name} if sibling.lower() not in NO_CLASS}
        others = set(map(_split_named, siblings))
        if split == TRAIN and others - {TRAIN, ""}:
            return True
        if split != TRAIN and TRAIN in others:
            return True
        # Alone among other folders it is a class, unless it repeats them, as in cats/, dogs/ and test/cats/.
        inside = sum(count for folder, count in counts.items() if folder[: len(parent) + 1] == (*parent, name))
        if split == TRAIN:
            return not siblings and inside > counts.total() / 2
        return bool(children[(*parent, name)] & siblings) or (not siblings and inside < counts.total())

    named = [(parent, name) for parent, names in list(children.items()) for name in names if _split_named(name)]
    found = {(*parent, name) for parent, name in named if is_split(parent, name)}
    splits: dict[Folder, tuple[str, Folder]] = {}
    for folder in counts:
        depth = next((depth for depth in range(len(folder)) if folder[: depth + 1] in found), None)
        if depth is None:
            splits[folder] = "", folder
        else:
            # Archives often unpack as train/train.
            is_doubled = children[folder[: depth + 1]] == {folder[depth]}
            splits[folder] = _split_named(folder[depth]), folder[:depth] + folder[depth + 1 + is_doubled :]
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
